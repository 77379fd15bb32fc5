// What `check` says of some versions, in the words of report/check.py.

const NOT_TESTED = "Not tested: your own model, data and options, other modes, and vLLM. Nearly all measurements are from tiny models on CPUs.";
const rareNote = ({ trainer }) => page.trainers[trainer]?.rare && el("p", {}, `Most known bugs were never tried on ${trainerName(trainer)}, and may strike there too.`);
const HARMS = ["stops training", "gives wrong results without an error", "crashes or hangs"];
const takesInNewest = (one, { spans }) => !one.sparesNewest && Object.keys(one.where[0]).every((name) => spans[name].bounds);

// The sentences that `check` begins with, the gravest first.
function verdictsOf(answer) {
  const { threats, having } = answer;
  const [striking, inPart, [worst]] = [having("strikes"), threats.filter((one) => one.where.length), threats];
  const kinds = unique(Object.values(answer.spans).map((span) => Boolean(span.bounds)));
  const part = kinds.length > 1 ? "on some releases that your pins stand for" : kinds[0] ? "in part of your ranges" : "on a release next to your dev build";
  const gist = () => {
    const where = !worst.where.length ? "" : takesInNewest(worst, answer) ? " with the newest releases you allow" : " on some releases";
    const first = `${worst.bug.id} ${HARMS[worst.bug.harm]}${worst.common ? "" : " in a rarer setup"}${where}`;
    const closed = threats.filter((one) => one.fix === "verified").length;
    if (threats.length === 1) return `${first}, and ${closed ? "a fix closes it" : "has no verified fix"}`;
    return `at worst ${first}, and the fixes close ${{ 0: "none", [threats.length]: "them all" }[closed] ?? `${closed} of them`}`;
  };
  const labels = ["measured", "inferred"].map((label) => [striking.filter((one) => one.label === label).length, label]).filter(([count]) => count).map((one) => one.join(" "));
  const faults = [
    answer.conflicts.length > 0 && "These pins cannot be installed together.", ...answer.unusable,
    striking.length > 0 && `${bugsStrike(striking)} here (${labels.join(", ")})${inPart.length ? `, and ${inPart.length} more ${part}` : ""}: ${gist()}.`,
  ].filter(Boolean);
  if (faults.length) return faults;
  if (inPart.length) return [`Could not tell for sure, but ${bugsStrike(inPart)} ${part}: ${gist()}.`];
  if (answer.exitCode) return ["Could not tell: this stack is unknown, in whole or in part."];
  return [having("fixed").length ? "No known bug strikes here, once your fixes and waivers are counted." : "No known bug strikes here."];
}

function findingList(findings, answer, most) {
  const runs = (name, some) => {
    const [first, last] = [some[0], some.at(-1)].map((one) => answer.spans[name].releases.indexOf(one));
    return some.length < 3 ? `${name} ${some.join(" or ")}` : `${last - first >= some.length ? "some of " : ""}${name} ${some[0]} to ${some.at(-1)}`;
  };
  const where = (one) => one.where.map((box) => Object.entries(box).filter(([name, some]) => some.length < answer.spans[name].releases.length).map((pair) => runs(...pair)).join(" and ")).join("; or ");
  const fix = ({ fix, status, modes, bug: { info } }) => {
    if (fix) return `${info.numerics ? "An opt-in" : "A default"} fix ${fix === "verified" ? "closes it" : "exists, but is not verified"}.`;
    const off = modes.filter((mode) => info.stands_down_in.includes(mode));
    if (off.length) return `Its fix turns itself off under ${off.map(modeName).join(" and ")}.`;
    return info.has_fix && status === "unknown" ? "" : `No fix for these versions. ${info.no_fix}`;
  };
  const entry = (one) => {
    const { id, info, harm, device } = one.bug;
    const modes = unique([...one.modes, ...info.strikes_in]);
    const limits = [modes.length === 1 && `with ${modeName(modes[0])} only`, device, info.family !== page.defaultFamily && `seen with ${info.family}`, !one.common && "in a rarer setup"];
    return el("li", { "data-finding": `${id} ${one.status} ${one.label} ${one.modes} ${one.fix}`.trim() },
      el("p", {}, el("b", {}, caseLink(id)), " ", certainty(one.where.length ? "inferred" : one.label)),
      el("p", {}, prose(info.summary)),
      quiet(`${one.status === "unknown" && !one.where.length ? "If it strikes, it" : "It"} ${[HARMS[harm], ...limits].filter(Boolean).join(", ")}. `, one.where.length > 0 && `Only with ${where(one)}. `, prose(fix(one))));
  };
  return fewAtFirst(el("ul", { class: "findings" }), findings, entry, most);
}

const runCommand = (numerics) => command(`trl-compat run ${numerics ? "--numerics " : ""}-- python train.py`);

function fixCommand(answer, lead) {
  const closed = [...answer.threats, ...answer.having("fixed")].filter((one) => one.fix === "verified");
  const numerics = closed.filter((one) => one.bug.info.numerics).length;
  const all = closed.length === answer.threats.length + answer.having("fixed").length;
  return closed.length > 0 && [
    el("p", {}, lead, ` your job with the fixes. They close ${all ? `the known bug${closed.length > 1 ? "s" : ""}` : `${closed.length} of the known bugs`}.`,
      numerics > 0 && [" ", el("code", { class: "flag" }, "--numerics"), ` turns on ${numerics === 1 ? "one that changes" : `${numerics} that change`} what training computes.`]),
    runCommand(numerics),
  ];
}

function adviceCommand(name, words, { trainer, mode, device, variant }, python) {
  const options = [["--trainer", trainer], ["--mode", mode], ["--trains-on", name === "check" && device], ["--python", python]].filter(([, value]) => value);
  return command(shellLine(["trl-compat", name, words, ...options.flat(), variant && variant !== "stock" && "--with-fixes", variant === "fixed" && "--numerics"]));
}

function matrixCommand(stack, { trainer, mode, device, family }) {
  const options = [["--trainer", trainer], ["--mode", mode], ["--device", device]].filter(([, value]) => value);
  return command(shellLine(["trl-compat", "matrix", ...stack, ...options.flat(), !isPlainSetup({ family }) && "--thorough"]));
}

function whatToDo(answer, state, isUntried) {
  const { given } = answer;
  const isUsable = !answer.conflicts.length && !answer.unusable.length;
  const best = (answer.exitCode === 1 || answer.threats.length > 0) && state.trainer && bestStack(state);
  const fixes = isUsable && fixCommand(answer, [el("b", {}, "Keep these versions"), ", and start"]);
  const isOther = best && !stacksWith(given).includes(best);
  const suggest = () => [el("p", {}, "It finds the smallest change of your pins, and needs the package index."), adviceCommand("suggest", wordsOfPins(given).join(" "), state, given.python)];
  return (fixes || isUntried || answer.exitCode > 0) && [
    el("h3", {}, "What to do"),
    fixes,
    isOther && [
      el("p", {}, el("b", {}, `${fixes ? "Or move" : "Move"} to the best measured stack`), ` for ${trainerName(state.trainer)}, which has ${bugsInWords(check(givenOfStack(best), { ...state, variant: "stock" }))}. `,
        link({ ...state, view: "compare", from: state.pins, to: best.id }, "See what the move changes"), "."),
      command(installLine(best, state)), lockOf(best)],
    (isUntried || answer.exitCode === 3) && [el("p", {}, el("b", {}, "To find out"), `, ${isUntried ? "" : "pin each package to one version, or "}run the cases on your versions:`),
      matrixCommand(["--stack", wordsOfPins(given).join(" ")], state)],
    answer.exitCode === 1 && (fixes || isOther ? folded("Or change as few pins as possible", suggest) : suggest()),
    !state.trainer && answer.exitCode > 0 && quiet("Choose your trainer to see only its bugs, and the best stack for it."),
  ];
}

function unknownsOf(answer) {
  const open = answer.having("unknown").filter((one) => !one.where.length);
  return unique([...answer.doubts, ...open.flatMap((one) => one.doubts)]).map((doubt) => {
    const own = open.filter((one) => one.doubts.includes(doubt));
    const text = el("span", { "data-doubt": doubt }, `${doubt}.`);
    return own.length ? folded([text, ` That leaves ${counted(own.length, "bug")} undecided.`], () => findingList(own, answer)) : text;
  });
}

const readTags = ({ pins, python }) => tags([
  ...known.packages.filter((name) => pins[name]).map((name) => `${name} ${pins[name].url ? "from source" : pins[name].version ?? (pins[name].bounds || "unpinned")}`), python && `Python ${python}`]);

function checkAnswer(given, state) {
  const answer = check(given, state);
  const [evidence, unknowns, fixed] = [evidenceFor(answer, state), unknownsOf(answer), answer.having("fixed")];
  const spans = Object.entries(answer.spans).map(([name, { bounds, releases }]) =>
    (bounds ? `${name}${bounds} is judged by ${counted(releases.length, "release")}. ` : `${name} ${given.versions[name]} is judged by ${releases.join(" and ")}. `));
  const unpinned = page.core.filter((name) => !given.pins[name]);
  const never = evidence.isUnusual && evidence.lines.some((one) => one.kind === "never tried");
  return el("div", { id: "checked", "data-exit": answer.exitCode },
    banner(...headlineOf(answer, evidence, state), verdictsOf(answer).map((text) => el("p", { "data-verdict": true }, text)),
      never && el("p", {}, el("b", {}, `${state.trainer ? trainerName(state.trainer) : "Training"} was never measured ${[setupName(state), "on these versions"].filter(Boolean).join(" ")}. `), "What is said of bugs comes from other setups."),
      !answer.lacksTrainer && rareNote(state)),
    readTags(given),
    (spans.length > 0 || unpinned.length > 0) && quiet(spans, unpinned.length > 0 && `You gave no version of ${unpinned.join(", ")}.`),
    answer.conflicts.length > 0 && [el("h3", {}, "Broken requirements"), bullets(answer.conflicts.map(({ problem }) => el("span", { "data-conflict": problem }, `${problem}.`)))],
    whatToDo(answer, state, never && !answer.conflicts.length),
    answer.threats.length > 0 && [el("h3", {}, answer.threats.length > 1 ? "The bugs, worst first" : "The bug"), findingList(answer.threats, answer, 4)],
    fixed.length > 0 && folded(`${counted(fixed.length, "bug")} cured by the fixes`, () => findingList(fixed, answer)),
    answer.failures.length > 0 && [el("h3", {}, "Measured to fail, by no known bug"), el("p", {}, answer.failures.map((run) => `${run.id} (${run.mode})`).join(", "))],
    unknowns.length > 0 && [el("h3", {}, "What is unknown"), bullets(unknowns, "plain")],
    el("h3", {}, "What ran"),
    bullets(evidence.lines.map(({ kind, text }) => [certainty(kind), " ", text]), "plain"),
    quiet(NOT_TESTED),
    el("p", {}, "The same answer in a terminal, with the nearest pin that avoids each bug:"),
    adviceCommand("check", wordsOfPins(given).join(" "), state, given.python));
}

const unreadAnswer = (problem, state) => el("div", { id: "unread" },
  banner(3, "Your versions were not read", el("p", {}, problem)),
  el("p", {}, "Paste the output of ", el("code", {}, "pip freeze"), ", or give the file to this command, which reads more formats:"),
  adviceCommand("check", "FILE", state));
