// What `explain` says of a pasted error, in the words of report/explanation.py.

const CAUSE_KINDS = { "known-bug": "a known bug", "api-change": "an API change", "packages-do-not-fit": "packages that do not fit" };
const TO_GIVE = { frames: "the whole traceback", versions: "your versions", trainer: "a line that names your trainer's class" };
const wordsOf = (text) => text.toLowerCase().match(/[a-z][a-z0-9_]+/g) ?? [];

// The first pin of a cure, as a line to copy.
function pinLine(cure) {
  const pin = /^(?:Pin|Install) '?([\w-]+(?:[<>=!~]=?\d+(?:\.\w+)*,?)+)(?:'|\.(?: |$)| or )/.exec(cure);
  return pin && command(shellLine(["pip", "install", pin[1].replace(/,$/, "")]));
}

function causeCard(cause, at) {
  const report = /^https?:\/\//.test(cause.report ?? "") && el("a", { href: cause.report, rel: "noreferrer" }, "Upstream report");
  return el("section", { class: "cause", "data-cause": `${cause.kind} ${cause.name} ${cause.matched}` },
    (at > 0 || cause.kind === "known-bug") && el("h3", {}, at > 0 && `Or ${CAUSE_KINDS[cause.kind]}${cause.kind === "known-bug" ? ": " : ""}`, cause.kind === "known-bug" && caseLink(cause.name)),
    el("p", { "data-said": true }, prose(cause.summary)),
    cause.caveat && el("p", { class: "quiet", "data-said": true }, cause.caveat),
    cause.cures.map((cure, place) => [
      el("p", {}, el("b", {}, place ? "Or: " : "Cure: "), el("span", { "data-said": true }, prose(cure))),
      cause.isFixed ? place === 0 && runCommand(cause.numerics) : pinLine(cure)]),
    quiet(`Matched on: ${cause.matched.join(", ")}. `, cause.strikes && ["It strikes ", el("code", {}, cause.strikes), ". "], report));
}

function bugsWithWords(query) {
  const wanted = wordsOf(query);
  return [...bugs.values()].filter((bug) => {
    const words = wordsOf([bug.id, bug.case.summary, ...bug.explanation, bug.case.signature, ...bug.messages].join(" "));
    return wanted.every((word) => words.some((one) => one.startsWith(word)));
  });
}

function errorAnswer(log, stack) {
  const answer = explain(log, stack);
  const { causes, final, given } = answer;
  const quoted = (causes.length ? final.filter((one) => one.causes.length) : final).filter((one) => one.failure).slice(0, 3)
    .map(({ failure }) => el("pre", {}, lineEndsIn(log.trim()) > 0 && `Line ${failure.line.toLocaleString("en")}: `, brief(saidBy(failure.chain[0]), 300)));
  const lacks = unique(final.flatMap((one) => one.unconfirmed.flatMap((match) => match.lacks))).sort();
  const others = answer.errors.filter((one) => !final.includes(one) || (causes.length && !one.causes.length));
  // Many errors share their words, so only a few keywords are searched for as text.
  const mentioning = !causes.length && /^\s*[a-z][\w-]+(\s+[\w-]+){0,2}\s*$/i.test(log.slice(0, 200)) && !/Error|Exception/.test(log) ? bugsWithWords(log) : [];
  const why = !final.length ? "No Python error was found in the text."
    : lacks.length ? `This error has many causes. To rule a known bug in or out, add ${lacks.map((name) => TO_GIVE[name]).join(" and ")}.`
      : "It matches no known bug, API change or broken requirement. Look at your own code and data first.";
  const versions = Object.keys(given.versions).filter((name) => name in known.catalogue).map((name) => `${name} ${given.versions[name]}`);
  return el("div", { id: "explained", "data-exit": causes.length ? 0 : 3 },
    causes.length ? banner("info", `${causes.length > 1 || causes[0].caveat ? "The cause may be" : "The cause is"} ${CAUSE_KINDS[causes[0].kind]}`, quoted) : banner(3, "Not a known problem", el("p", {}, why), quoted),
    causes.map(causeCard),
    mentioning.length > 0 && el("p", {}, link({ view: "bugs", words: log.trim() }, `${counted(mentioning.length, "bug")} mention${mentioning.length > 1 ? "" : "s"} these words`), "."),
    others.length > 0 && folded(`${counted(others.length, "other error")} in the log`, () => bullets(others.map((one) =>
      `Line ${one.failure.line}: ${brief(saidBy(one.failure.chain[0]))} (${one.causes.map((cause) => cause.summary).join(" ") || "no known cause"})`))),
    answer.fromLog.length > 0 && quiet(`Versions: ${versions.join(", ")}. From the log: ${answer.fromLog.join(", ")}.`),
    !answer.isWhole && quiet("The log is long, so only the part around its last traceback was searched."),
    quiet(!causes.length ? "Not tested: your code and data."
      : causes.every((one) => one.matched.includes("versions")) ? "Not tested: the cure on your job."
        : "Not tested: the cure on your job, and whether your versions agree. Paste them to be sure."),
    folded("The same answer in a terminal", () => command(shellLine(["trl-compat", "explain", "error.log", stack && "--stack", stack && wordsOfPins(stack).join(" ")]))));
}
