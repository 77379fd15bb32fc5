// Whether some versions train, in a few words, and what ran to show it.

const bugsStrike = (some) => `${counted(some.length, "known bug")} strike${some.length === 1 ? "s" : ""}`;
const modesOf = ({ mode }) => (mode ? [mode] : page.defaultModes);
// The measurements that `check` infers from are of the default family, on a CPU.
const isPlainSetup = ({ device = "cpu", family = page.defaultFamily }) => device === "cpu" && family === page.defaultFamily;

// The outcomes of the trainer's plainest run on these versions. With no trainer, those of all.
function plainRuns(given, { trainer, variant = "stock" }, mode) {
  const runs = runsOn(stacksLike(given, known.stacks), [mode]);
  return (trainer ? [trainer] : known.usualTrainers).flatMap((name) => {
    const own = grouped((runs.get(`${name}-trains`) ?? []).filter((run) => page.outcomes[run.outcome].measured), (run) => run.variant);
    return (own.get(variant) ?? own.get("stock")?.filter((run) => run.outcome === "pass") ?? []).map((run) => run.outcome);
  });
}

// For each mode: whether this setup ran on these very versions, near them, or never.
function evidenceFor(answer, state) {
  const [same, variant] = [stacksWith(answer.given), state.variant ?? "stock"];
  const isNear = isPlainSetup(state) && answer.bases.length > 0 && answer.bases.every((basis) => basis.holds);
  const lines = modesOf(state).map((mode) => {
    const [setup, wanted] = [capitalised(setupName({ ...state, mode })), matcher({ ...state, mode, case: null })];
    const ran = (stack) => byStack.get(stack.id).filter((row) => row.variant === variant && wanted(row) && tellsOf(row, state.trainer));
    const [stack] = sortedBy(same, (one) => [-ran(one).length]);
    const rows = stack ? ran(stack) : [];
    const broken = rows.filter((row) => row.outcome !== "pass").length;
    if (answer.lacksTrainer) return { kind: "absent", text: `${setup}: there is nothing to run.` };
    if (rows.length) return { kind: "measured", broken, text: [`${setup}: `, link({ ...state, pins: null, view: "stack", stack: stack.id, mode }, `${rows.length - broken} of ${counted(rows.length, "case")} passed`), ` on ${nameOf(stack)}.`] };
    if (isNear) return { kind: "inferred", text: `${setup}: from ${unique(answer.bases.map((basis) => nameOf({ versions: basis.lock }))).join(" and ")}, where it trained.` };
    return { kind: "never tried", text: `${setup}: never measured on these versions.` };
  });
  const isNewTrainer = Boolean(state.trainer) && !known.stacks.some(({ trained }) => Object.values(trained).flat().includes(state.trainer));
  const isUnusual = isNewTrainer || !isPlainSetup(state) || modesOf(state).some((mode) => !page.defaultModes.includes(mode));
  return { lines, isNear, isUnusual };
}

// The code and the words of the banner. A run on these versions outranks what a bug does elsewhere.
function headlineOf(answer, { lines, isNear, isUnusual }, state) {
  if (answer.lacksTrainer) return [1, "This release has no such trainer"];
  if (answer.conflicts.length) return [1, "These versions do not install together"];

  const { trainer, device } = state;
  const outcomes = table(modesOf(state).map((mode) => [mode, isPlainSetup(state) ? plainRuns(answer.given, state, mode) : []]));
  const trained = (mode) => Boolean(trainer) && outcomes[mode]?.length > 0 && outcomes[mode].every((one) => one === "pass");
  const mayStop = ({ bug }) => bug.harm === 0 || bug.stopped.some((name) => !trainer || name === trainer);
  const striking = answer.having("strikes");
  // The measured stacks match only in the core packages, so a bug that depends on another may still stop it.
  const isRefuted = (one) => one.modes.every(trained) && (one.label === "measured" || packagesOf(one.bug.strikes).every((name) => page.core.includes(name)));
  const stopping = striking.filter((one) => mayStop(one) && !isRefuted(one));
  if (answer.unusable.length || stopping.length) {
    const [modes, devices] = [(one) => one.modes, (one) => one.bug.info.strikes_on].map((of) => (answer.unusable.length ? [] : unique(stopping.flatMap(of))));
    const where = [modes.length > 0 && modes.length < lines.length && `with ${modes.map(modeName).join(" or ")}`, !device && devices.length === 1 && setupName({ device: devices[0] })];
    return [1, [trainer || stopping.some((one) => !one.bug.info.trainer) ? "It does not train" : "Some trainers do not train", ...where].filter(Boolean).join(" ")];
  }
  // A package that was not pinned, or that differs from the measured one, may be the cause.
  if (Object.values(outcomes).flat().some((one) => one !== "pass")) return ["warn", `${trainer ? "It" : "A trainer"} did not train on a measured stack like yours`];
  if (isUnusual && lines.every((one) => one.kind === "never tried")) return [3, "Never measured on these versions"];
  if (striking.length) {
    const isSure = !answer.doubts.length && ![...striking, ...answer.having("unknown")].some(mayStop);
    const lead = modesOf(state).every(trained) ? (isSure ? "It trains" : "It trained when measured") : isNear && isSure && "It should train";
    return ["warn", lead ? `${lead}, but ${bugsStrike(striking)}` : `${bugsStrike(striking)}, and more is unknown`];
  }
  if (answer.exitCode) return [3, "Cannot tell"];
  if (answer.failures.length || lines.some((one) => one.broken)) return ["warn", "No known bug strikes, but some cases failed"];
  if (lines.some((one) => one.kind === "never tried")) return [3, "No known bug strikes, but not all was measured"];
  return [0, lines.every((one) => one.kind === "measured") ? "It works, as far as is known" : "It should work, as far as is known"];
}
