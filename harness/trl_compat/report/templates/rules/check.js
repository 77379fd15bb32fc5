// Which known bugs strike some versions: advice/check.py, without waivers and environments.

// Why declared ranges cannot be trusted for this package's version, or nothing.
function doubtOf(name, given) {
  const [text, ran] = [given.versions[name], known.ran[name] ?? []];
  if (given.sources.includes(name)) return `${name} is installed from git, a path or a URL`;
  if (!text) return `${name} is not pinned to one version`;
  if (!releaseOf(text)) return `${name} ${text} is not a final release`;
  if (!ran.length) return `no release of ${name} was measured`;
  if (byVersion(text, ran.at(-1)) > 0) return `${name} ${text} is newer than any that was measured (${ran.at(-1)})`;
  if (byVersion(text, ran[0]) < 0) return `${name} ${text} is older than any that was measured (${ran[0]})`;
  const isKnown = !(name in known.catalogue) || findRelease(name, text) || ran.some((one) => byVersion(one, text) === 0);
  return isKnown ? "" : `${name} ${text} is no known release`;
}

// Those of the `locks` that match the given versions of the core packages and of `also`.
function stacksLike(given, locks, also = []) {
  const required = ["trl", "transformers", ...also];
  const compared = unique([...page.core, ...required]);
  const pinned = compared.filter((name) => name in given.versions);
  if (compared.some((name) => given.sources.includes(name)) || [...required, ...pinned].some((name) => !releaseOf(given.versions[name]))) return [];
  return locks.filter(({ lock }) => pinned.every((name) => releaseOf(lock[name]) === releaseOf(given.versions[name])));
}

const runsOn = (stacks, modes) => grouped(stacks.flatMap((stack) => stack.runs.map((at) => {
  const [id, mode, variant, outcome, hasOwnFix] = known.runs[at];
  return { stack, id, mode, variant, outcome, hasOwnFix };
})).filter((run) => modes.includes(run.mode)), (run) => run.id);

// `holds` tells whether a range holds, or gives null and the doubts. `find` judges one bug.
function judgeOf(given, team, matching, runs) {
  const doubt = remembered((name) => doubtOf(name, given));
  const finding = (bug, status, label, modes = [], doubts = []) => ({ bug, status, label, modes, doubts, fix: "", where: [] });

  function holds(ranges) {
    const open = ranges.filter((one) => Object.keys(one).every((name) => doubt(name) || meets(given.versions[name], one[name])));
    const doubts = open.map((one) => Object.keys(one).map(doubt).filter(Boolean));
    return doubts.some((some) => !some.length) ? [true, []] : [doubts.length ? null : false, unique(doubts.flat())];
  }

  function ownRuns(bug) {
    const alike = runs.has(bug.id) ? stacksLike(given, matching, packagesOf(bug.strikes)) : [];
    return (runs.get(bug.id) ?? []).filter((run) => alike.includes(run.stack));
  }

  function measured(bug, modes) {
    const stock = ownRuns(bug).filter((run) => run.variant === "stock");
    const [struck, passed, flaky] = ["bug", "pass", "flaky"].map((outcome) => stock.filter((run) => run.outcome === outcome).map((run) => run.mode));
    if (flaky.length || struck.some((mode) => passed.includes(mode))) return finding(bug, "unknown", "unknown", modes.length ? modes : page.defaultModes, ["runs on these versions disagree"]);
    const open = modes.filter((mode) => !passed.includes(mode));
    if (struck.length) return finding(bug, "strikes", "measured", Object.keys(page.modes).filter((mode) => struck.includes(mode) || open.includes(mode)));
    // A pass in one mode says nothing of a mode in which the range says that it strikes.
    return open.length < modes.length && !(open.length && holds(bug.strikes)[0] !== false) ? finding(bug, "clear", "measured") : null;
  }

  function inferred(bug, modes) {
    if (!modes.length || !bug.strikes.length || bug.needs.some((ranges) => holds(ranges)[0] === false)) return null;
    if (!doubt("trl") && lacksOption(bug, given.versions.trl)) return null;
    let [strikes, doubts] = holds(bug.strikes);
    if (!bug.confirmed) {
      const where = { true: "takes this stack in", false: "leaves this stack out", null: "may take it in" }[strikes];
      doubts = [`measurements ${bug.contradicted ? "contradict" : "have yet to confirm"} the range, which ${where}`];
    } else if (strikes && bug.info.trainer && (given.versions.trl || given.sources.includes("trl")) && doubt("trl")) {
      doubts = [doubt("trl")];
    }
    return doubts.length ? finding(bug, "unknown", "unknown", modes, doubts) : finding(bug, strikes ? "strikes" : "clear", "inferred", strikes ? modes : []);
  }

  function withFix(found) {
    const { bug } = found;
    const [applies, doubts] = holds(bug.fixedIn);
    const tried = ownRuns(bug).filter((run) => run.hasOwnFix && page.outcomes[run.outcome].measured);
    const cured = tried.length > 0 && tried.every((run) => run.outcome === "pass") && found.modes.every((mode) => tried.some((run) => run.mode === mode));
    const isOn = fixIsOn(bug.info, team.variant);
    if (applies === false || tried.some((run) => run.outcome === "bug") || found.modes.some((mode) => bug.info.stands_down_in.includes(mode))) return found;
    const inEachMode = found.modes.every((mode) => !known.sharded.includes(mode) || bug.sharded[mode] === "cured");
    if (cured || (applies && inEachMode && bug.verified)) return { ...found, status: isOn ? "fixed" : "strikes", label: isOn && !cured ? "inferred" : found.label, fix: "verified" };
    const unsure = { status: "unknown", label: "unknown", doubts: doubts.length ? doubts : ["it strikes, and measurements have yet to verify its fix"] };
    return { ...found, ...(isOn && unsure), fix: "unverified" };
  }

  // Releases outside its range lack the faulty code, in any mode that was ever measured.
  function whereNeverTried(bug, modes) {
    const found = inferred(bug, modes);
    if (everTrained(modes) && (!found || found.status === "clear")) return found;
    const where = `in ${modes.join(" or ")} mode`;
    return finding(bug, "unknown", "unknown", modes, [modes.some((mode) => bug.sharded[mode]) ? `${where} it strikes only some stacks of its range` : `it was never tried ${where}`]);
  }

  // Null if the bug is not about anything that the team has or uses.
  function find(bug) {
    if (trainerRanges(bug, team).every((ranges) => holds(ranges)[0] === false) || bug.curedByInstalling.some((name) => name in given.pins)) return null;
    const modes = team.modes.filter((mode) => bug.info.strikes_in.includes(mode) || ["strikes", "cured"].includes(bug.sharded[mode]));
    const untried = team.modes.filter((mode) => bug.untried.includes(mode) && (bug.sharded[mode] ?? "mixed") === "mixed");
    let found = measured(bug, [...modes, ...untried]) ?? inferred(bug, modes);
    if (untried.length && (!found || (found.status === "clear" && found.label === "inferred"))) found = whereNeverTried(bug, untried);
    return found?.status === "strikes" ? withFix(found) : found;
  }

  return { doubt, holds, find };
}

const everTrained = remembered((modes) => known.stacks.some(({ trained }) => trained[modes[0]]?.some((name) => modes.every((mode) => trained[mode]?.includes(name)))));
const fixIsOn = (info, variant) => Boolean(info.has_fix) && variant !== "stock" && (variant === "fixed" || !info.numerics);
const lacksOption = (bug, trl) => bug.lackingOption.some((one) => releaseOf(one) === releaseOf(trl));
const trainerRanges = (bug, { trainer }) => bug.trainers.filter((name) => !trainer || name === trainer).map((name) => page.trainers[name].releases);

// What a range or a dev build leaves open is asked of its releases. `wide` collects the ranges
// that reach beyond what was measured, and on which the answer depended.
function findWithin(overall, given, team, spans, wide) {
  if (!overall || overall.status === "clear" || overall.label === "measured") return overall;
  const { bug } = overall;
  const own = [bug.strikes, bug.fixedIn, ...bug.needs];
  const named = unique(["trl", ...own.flatMap(packagesOf)]).filter((name) => name in spans.of).sort();
  const kinds = table(named.map((name) => [name, (release) => (spans.of[name].bounds ? name === "trl" && lacksOption(bug, release) : release)]));
  const parts = (named.length ? spans.boxes([...own, ...trainerRanges(bug, team)], kinds) : []).map((box) => {
    const versions = table([...Object.entries(given.versions), ...Object.entries(box).map(([name, some]) => [name, some.at(-1)])]);
    return { box, found: judgeOf({ ...given, versions }, team, [], new Map()).find(bug) };
  });
  if (!parts.length) return overall;
  for (const name of named) if (spans.of[name].overreaches) wide.add(name);
  const found = parts.map((part) => part.found).filter(Boolean);
  const striking = parts.filter((part) => part.found?.status === "strikes");
  if (!striking.length) {
    const worst = firstOf(["unknown", "fixed", "clear"], (status) => found.findLast((one) => one.status === status));
    return worst && { ...worst, doubts: unique(found.flatMap((one) => one.doubts)) };
  }
  // The fix is named only if it holds wherever the bug strikes.
  const weakest = firstOf(["", "unverified", "verified"], (fix) => striking.find((part) => part.found.fix === fix)).found;
  if (striking.length === parts.length) return weakest;
  const where = mergedBoxes(striking.map((part) => part.box));
  return { ...weakest, status: "unknown", label: "unknown", doubts: overall.doubts, where, sparesNewest: !where.some(spans.hasNewest) };
}

// The team's cases that failed in every run on these versions, and that no known bug explains.
function failuresIn(runs, team) {
  const closest = team.variant === "stock" ? ["stock"] : [team.variant, "fixed", "stock"];
  const ids = Object.keys(known.failing).filter((id) => runs.has(id) && (!team.trainer || known.failing[id].includes(team.trainer)));
  return ids.flatMap((id) => team.modes.map((mode) => {
    const ran = grouped(runs.get(id).filter((run) => run.mode === mode && run.outcome !== "not-run"), (run) => run.variant);
    const nearest = firstOf(closest, (variant) => ran.get(variant));
    return nearest?.every((run) => run.outcome === "fail") && nearest[0];
  })).filter(Boolean);
}

// `choices` may have a trainer, a mode, a device and a variant.
function check(given, { trainer, mode, device, variant }) {
  const team = { trainer, modes: mode ? [mode] : page.defaultModes, variant: variant || "stock" };
  const matching = stacksLike(given, known.stacks);
  const [runs, spans, wide] = [runsOn(matching, team.modes), spansOf(given), new Set()];
  const judge = judgeOf(given, team, matching, runs);
  const findings = known.bugs.filter((bug) => !device || bug.info.strikes_on.includes(device))
    .map((bug) => findWithin(judge.find(bug), given, team, spans, wide)).filter(Boolean)
    .map((one) => ({ ...one, common: one.bug.common[Number(Boolean(trainer))] }))
    .sort((a, b) => inOrder(gravityOf(a), gravityOf(b)) || (a.bug.id < b.bug.id ? -1 : 1));

  const failures = failuresIn(runs, team);
  const lacksTrainer = Boolean(trainer) && judge.holds(page.trainers[trainer].releases)[0] === false;
  const chosen = trainer ? [trainer] : Object.keys(page.trainers);
  const unusable = lacksTrainer
    ? [`trl ${given.versions.trl} has no ${trainer} trainer, which is in ${page.trainers[trainer].range}.`]
    : chosen.map((name) => firstOf(failures, ({ id }) => known.vital[name].includes(id) && `The ${name} trainer does not work: ${id} fails (measured).`)).filter(Boolean);

  const conflicts = conflictsOf(given);
  const exact = table(Object.entries(given.versions).filter(([, version]) => releaseOf(version)));
  const present = chosen.filter((name) => (trainer || known.usualTrainers.includes(name)) && hold(page.trainers[name].releases, exact));
  const bases = conflicts.length || !exact.trl || !exact.transformers ? [] : basesOf(exact, present, team.modes);
  const named = page.core.filter((name) => name === "trl" || name in given.versions || given.sources.includes(name));
  const unresolved = known.contradictions.find(([pins]) => Object.keys(pins).every((name) => releaseOf(pins[name]) === releaseOf(given.versions[name])));
  const doubts = unique([
    ...[...named, "transformers"].map((name) => judge.doubt(name)),
    wide.size > 0 && `releases outside the measured span also meet ${[...wide].map((name) => name + spans.of[name].bounds).join(" ")}`,
    ...(conflicts.length || matching.length ? [] : [...unmetByTrainer(given), unresolved?.[1]]),
    ...bases.map((basis) => !basis.holds && noBasis(basis, given.versions)),
  ].filter(Boolean));

  const having = (status) => findings.filter((one) => one.status === status);
  const threats = findings.filter((one) => one.status === "strikes" || one.where.length);
  const exitCode = having("strikes").length || unusable.length || conflicts.length ? 1 : doubts.length || having("unknown").length ? 3 : 0;
  return { given, findings, having, threats, doubts, failures, unusable, lacksTrainer, conflicts, bases, spans: spans.of, exitCode };
}

const gravityOf = (one) => [Boolean(one.sparesNewest), !one.common, one.bug.harm, Boolean(one.fix), one.modes.length < page.defaultModes.length];
