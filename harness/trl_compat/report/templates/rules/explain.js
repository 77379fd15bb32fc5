// The cause of an error: advice/explain/known_bugs.py, misfits.py and answer.py.

const groupsIn = (text, rule) => [...text.matchAll(every(rule))].map((found) => found[1]);
const trainersOf = (stems) => unique(stems.map((stem) => stem.toLowerCase().replace(/[_-]/g, "")).map((stem) => errorRules.STEMS[stem] ?? stem));

// The trainers that a log speaks of, as by a class or by a script called `train_dpo.py`.
function trainersNamed(log) {
  const text = log.slice(-100000);
  const paths = (text.match(/(?<![\w/.-])[\w/.-]{1,300}\.py|\w{1,40}\.train\(/g) ?? []).join(" ").toLowerCase();
  const named = trainersOf([...groupsIn(text, errorRules.TRAINER_CLASS), ...groupsIn(paths, errorRules.TRAINER_WORD)]);
  return named.length ? named : Object.keys(errorRules.METRICS).filter((name) => text.includes(errorRules.METRICS[name]));
}

// The errors whose type and message are the signature's.
function errorsFitting({ kind, type, says, cause }, failure) {
  const [last] = failure.chain;
  if (kind === "dies") return failure.kind === "aborted" && says && last.message.includes(says) ? [last] : [];
  if (kind === "hangs") return (failure.kind === "stack" || last.type === "KeyboardInterrupt") && last.frames.some((one) => isAt(one, "multiprocess/")) ? [last] : [];
  return kind !== "raises" || failure.kind !== "raised" ? [] : causesOf(failure).filter((error, at) =>
    ["", type].includes(error.type) && error.message.includes(says) && (!cause || failure.chain.slice(at + 1).some((one) => one.message.includes(cause))));
}

// Whether the libraries failed at these places, and not the user's code that they called.
function passesThrough(frames, { kind, at }) {
  if (kind === "hangs") return at.every((place) => frames.some((one) => isAt(one, place)));
  const last = at.map((place) => frames.findLastIndex((one) => one.owner && isAt(one, place)));
  return Boolean(callerIn(frames)?.owner) && !last.includes(-1) && (!at.length || frames.slice(Math.max(...last)).every((one) => one.owner));
}

// Null if the log does not tell which trainer ran.
function isItsTrainer(bug, error, frames, named) {
  const { METHOD_OF, TRAINER_CLASS, TRAINER_FILE } = errorRules;
  const isOwn = (trainers) => trainers.some((name) => bug.own.includes(name));
  const method = METHOD_OF.exec(error.message);
  if (method) return isOwn(trainersOf(groupsIn(method[1], TRAINER_CLASS)));
  const stems = [...groupsIn(saidBy(error), TRAINER_CLASS), ...frames.map((one) => whole(TRAINER_FILE).exec(one.file)?.[1]).filter((stem) => stem && stem !== "base")];
  if (stems.length) return isOwn(trainersOf(stems));
  return isOwn(named) || (callerIn(frames)?.owner === "trl" && !named.length) || null;
}

// What agrees with the bug, and what must also be known before it is named. Null if it is ruled out.
function matchOf(bug, signature, error, frames, versions, named) {
  const [telling, inRange] = [errorRules.TELLING.test(saidBy(error)), mayHold(bug.strikes, versions)];
  const trainer = bug.inTrainer ? isItsTrainer(bug, error, frames, named) : null;
  if (inRange === false || trainer === false || !bug.alsoSays.test(error.message)) return null;
  if (frames.length && !(telling && !signature.at.length) && !passesThrough(frames, signature)) return null;
  const has = { type: error.type, message: signature.kind !== "hangs", frames: frames.length, trainer, versions: inRange };
  const isBareAbort = signature.kind === "dies" && !frames.length;
  const needs = { frames: !isBareAbort, trainer: bug.inTrainer, versions: isBareAbort || bug.common || !(signature.at.length || frames.some((one) => one.owner === "trl")) };
  return { bug, error, agrees: Object.keys(has).filter((name) => has[name]), lacks: Object.keys(has).filter((name) => !telling && needs[name] && !has[name]) };
}

function bugMatches(failure, versions, named) {
  const frames = framesOf(failure);
  const found = errorRules.bugs.map((bug) => {
    const judged = bug.signatures.flatMap((signature) => errorsFitting(signature, failure).map((error) => matchOf(bug, signature, error, frames, versions, named)));
    return sortedBy(judged.filter(Boolean), (one) => [one.lacks.length])[0];
  });
  return sortedBy(found.filter(Boolean), ({ bug }) => [!named.includes(bug.trainer), !bug.trainer]);
}

function bugCause({ bug, error, agrees }, versions) {
  const isFixed = mayHold(bug.fixedIn, versions) !== false && bug.cause.cures.length > bug.curesWithoutFix.length;
  return { ...bug.cause, cures: isFixed ? bug.cause.cures : bug.curesWithoutFix, matched: agrees, caveat: bug.common || !error.frames.length ? bug.cause.caveat : "", isFixed, numerics: bug.numerics };
}

const misfit = (name, summary, cures, matched) => ({ kind: "packages-do-not-fit", name, summary, cures, matched, caveat: "" });

// A library checked a version itself, or a compiled one failed in a way that tells.
const complaintsOf = (failure) => firstOf(causesOf(failure), (error) => firstOf(errorRules.complaints, ([rule, sentences]) => {
  const found = rule.exec(error.message);
  const [summary, name, cure] = found ? sentences.map((one) => one.replace(/\{(\w+)\}/g, (_, group) => found.groups[group].replace("flash_attn_2_cuda", "flash-attn"))) : [];
  return found && [misfit(name, summary, [cure], ["message"])];
})) ?? [];

// What pip says of the training libraries.
function installersCauses(text) {
  const said = unique(text.split("\n").filter((line) => /but you|depends on/.test(line)).slice(0, 500).map((line) => line.slice(0, 1000))).join("\n");
  const all = (rule, where) => [...where.matchAll(every(errorRules[rule]))].map((found) => found.slice(1));
  const requested = table(all("REQUESTED", text).slice(0, 100));
  const impossible = all("IMPOSSIBLE", said).map(([by, version, name, bounds]) => [by, version, name, bounds.replaceAll(" and ", ","), requested[name]])
    .filter(([, , name, bounds, has]) => has && requirementOf(name + bounds) && mayHold([{ [name]: bounds }], { [name]: has }) === false);
  return [...all("RESOLVER", said), ...impossible].filter(([by, , name]) => by in known.catalogue && name in known.catalogue).map(([by, version, name, bounds, has]) => {
    const wanted = name + bounds.replace(/,+$/, "");
    return misfit(`${by}, ${name}`, `${by} ${version} requires ${wanted}, and ${name} is ${has}.`, [`Pin '${wanted}', or another release of ${by}.`], ["message"]);
  });
}

// A broken requirement is the cause if the package that has it fails to use the other.
function brokenRequirements(failure, conflicts) {
  const source = callerIn(framesOf(failure));
  if (!source || !errorRules.OF_AN_INTERFACE.test(causesOf(failure).at(-1).message)) return [];
  const imported = refusalsOf(failure).filter((one) => one.kind === "import").map((one) => one.owner.split(".")[0]);
  return conflicts.filter(({ packages }) => {
    const [needed, ...by] = packages.map((name) => name.replaceAll("-", "_"));
    return by.length === 1 && by[0] === source.owner && imported.every((name) => name === needed);
  }).map(({ packages, problem, wanted = "" }) =>
    misfit([...packages].reverse().join(", "), `${problem}.`, [`Pin '${wanted}', or run \`trl-compat suggest PINS\`.`], ["frames", "versions"]));
}

// One library imports from another a name that it lacks, and no record says since when.
function failedImports(failure, versions) {
  const [source, [found]] = [callerIn(framesOf(failure)), refusalsOf(failure)];
  if (!source || found?.kind !== "import") return [];
  const names = [source.owner, found.owner.split(".")[0]].map((name) => name.replaceAll("_", "-"));
  if (names[0] === names[1] || !names.every((name) => name in known.catalogue)) return [];
  const [one, other] = names.map((name) => `${name} ${versions[name] ?? ""}`.trim());
  return [misfit(names.join(", "), `${one} uses ${found.owner}.${found.member}, which the installed ${other} does not have.`,
    [`Install releases of ${names.join(" and ")} from about the same date.`, "If you have just installed either, restart Python or the notebook's kernel."], ["message", "frames"])];
}

// `unconfirmed` has the bugs that the log neither rules out nor shows. They are no diagnosis.
function explainFailure(failure, given, named, broken) {
  const { versions } = given;
  const matches = bugMatches(failure, versions, named);
  const shown = matches.filter((one) => !one.lacks.length);
  const answer = (causes, unconfirmed = []) => ({ failure, causes, unconfirmed });
  const asCauses = (some) => some.map((one) => bugCause(one, versions));
  if (shown.some(({ agrees }) => agrees.some((name) => ["frames", "trainer", "versions"].includes(name)))) return answer(asCauses(shown));

  const changes = apiCauses(failure, versions, (name, version) => {
    const moved = givenOf(Object.entries({ ...versions, [name]: version }).map((pair) => exactly(...pair)), given.python);
    if (errorRules.bugs.some(({ strikes }) => packagesOf(strikes).length > 1 && hold(strikes, moved.versions) && !hold(strikes, versions))) return false;
    return Object.keys(moved.versions).length < 2 || conflictsOf(moved).length <= broken.length;
  });
  // With no frames, the user's own code may have asked for the same name.
  if (shown.length) return answer([...asCauses(shown), ...changes]);
  const inRange = matches.filter((one) => one.agrees.includes("versions"));
  if (changes.length && inRange.length) return answer(asCauses(inRange));
  const causes = [complaintsOf(failure), brokenRequirements(failure, broken), changes, failedImports(failure, versions)].find((some) => some.length);
  return causes ? answer(causes) : answer([], matches);
}

function explain(log, stack) {
  const [part, linesBefore] = excerptOf(log);
  const [text, isWhole] = [cleanedLog(part), part.length === log.length];
  // A job prints its versions as it starts.
  const start = isWhole ? "" : cleanedLog(beforeLast(log.slice(0, errorRules.START), "\n"));
  const own = stack ?? givenOf([]);
  const stated = versionsStatedIn(`${start}\n${text}`).filter(({ name }) => !(name in own.versions) && !own.sources.includes(name));
  const given = givenOf([...Object.values(own.pins), ...stated], own.python);
  const conflicts = Object.keys(given.versions).length > 1 ? conflictsOf(given) : [];
  const [failures, named] = [failuresInLog(text, linesBefore), trainersNamed(text)];
  const clashes = failures.some((one) => one.chain[0].type || framesOf(one).length) ? [] : uniqueBy(installersCauses(text), JSON.stringify);
  const errors = clashes.length ? clashes.map((cause) => ({ causes: [cause], unconfirmed: [] })) : failures.map((one) => explainFailure(one, given, named, conflicts));
  // An error that the process outlived explains nothing.
  const final = errors.filter(({ failure }) => !failure || failure.final);
  return { errors, final, causes: uniqueBy(final.flatMap((one) => one.causes), JSON.stringify), given, fromLog: stated.map((pin) => pin.name), conflicts, isWhole };
}
