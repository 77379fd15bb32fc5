// Two stacks side by side: their known bugs, their API, their defaults and their results.

// Whether the view is the comparison that a gate judged. Its verdict then stands above it.
const isTheGates = ({ view, from, to, variant }) => view === "compare" && byId("gate") !== null && `${[from, to, variant]}` === `${page.comparison}`;

// A side is given as the id of a stack, or as pins.
function sideOf(text = "") {
  const own = stacks.get(text);
  const install = own?.install ?? (Object.hasOwn(page.gateSides, text) ? page.gateSides[text] : null);
  if (install) return { id: text, given: givenOfStack({ install }), stack: own, text: install.join("\n") };
  const { given, problem } = reading(text);
  return { given, problem, stack: given && stacksWith(given)[0], text: text.replaceAll(" ", "\n") };
}

// For each minor release of trl, the stack on which most ran. A small report offers them all.
function stackChoices() {
  const all = [...stacks.values()].reverse().filter((stack) => stack.install.length);
  const fullest = (some) => sortedBy(some, (stack) => [-byStack.get(stack.id).length])[0];
  return (all.length > 20 ? [...grouped(all, (stack) => MINORS.get(stack.versions.trl)).values()].map(fullest) : all).map((stack) => [stack.id, nameOf(stack)]);
}

function compareForm(state, sides) {
  // What is in the boxes counts too when a list changes.
  const go = ({ elements }, chosen = {}) => {
    const read = Object.entries(sides).filter(([name]) => !(name in chosen)).map(([name, side]) => {
      const box = elements[`${name}-text`];
      const { words, problem } = side.id && box.value === side.text ? { words: side.id } : reading(box.value);
      box.setCustomValidity(problem ? `${problem} Paste the output of pip freeze.` : "");
      return box.reportValidity() && [name, words];
    });
    if (read.every(Boolean)) location.hash = address({ ...state, ...Object.fromEntries(read), ...chosen });
  };
  const onchange = ({ target }) => target.matches("select") && go(target.form, { [target.name]: target.value || null });
  const half = ([name, side]) => el("div", {},
    el("label", {}, name === "from" ? "From these versions" : "To these versions",
      el("textarea", { name: `${name}-text`, rows: 4, spellcheck: "false", placeholder: "pip freeze, or trl==0.12.2 transformers==4.46.3", oninput: ({ target }) => target.setCustomValidity("") }, side.text)),
    select(name, `Or ${name} a measured stack`, [["", "Choose"], ...stackChoices()], side.id));
  const options = (name) => [...ask.elements[name].options].map((one) => [one.value, one.text]);
  return el("form", { class: "fields", onchange, onsubmit: ({ target }) => go(target) },
    el("div", { class: "halves" }, Object.entries(sides).map(half)),
    el("div", { class: "filters" }, select("trainer", "Trainer", options("trainer"), state.trainer ?? ""), select("variant", "Fixes", options("variant"), state.variant), el("button", { class: "main" }, "Compare")));
}

function bugChanges(before, after) {
  const ids = (findings) => new Set(findings.map((one) => one.bug.id));
  const [had, has, open] = [ids(before.threats), ids(after.threats), ids(after.having("unknown"))];
  const [come, gone] = [after.threats.filter((one) => !had.has(one.bug.id)), before.threats.filter(({ bug }) => !has.has(bug.id) && !open.has(bug.id))];
  const list = (title, some, answer, isOpen) => some.length > 0 && folded(el("b", {}, `${title}: ${some.length}`), () => findingList(some, answer, 5), isOpen);
  return { come, gone, shown: [
    [["From", before], ["To", after]].map(([name, answer]) => el("p", {}, el("b", {}, `${name}: `), verdictsOf(answer).join(" "))),
    list("New with the move", come, after, true), list("Left behind", gone, before),
    list("Undecided after the move", before.threats.filter(({ bug }) => !has.has(bug.id) && open.has(bug.id)), before),
    list("On both", after.threats.filter((one) => had.has(one.bug.id)), after),
  ] };
}

// Those that the trainer meets come first, and the rest are folded.
function apiSection(title, changes, state, describe) {
  const stems = (state.trainer ? [state.trainer] : ["sft", "dpo", "grpo"]).map(trainerName);
  const used = new RegExp(`^(trl\\.(${stems.join("|")})(Config|Trainer)|transformers\\.Train(er|ingArguments))$`);
  const isKnown = (one) => api.replacements.some((row) => row.old === (one.parameter || one.name));
  const parts = grouped(sortedBy(changes, (one) => [!isKnown(one)]), (one) => used.test(one.name));
  const list = (some) => fewAtFirst(el("ul", { class: "api" }), some, (one) =>
    el("li", { "data-api": `${one.kind} ${one.name} ${one.parameter}`.trim() },
      el("span", {}, el("code", {}, one.parameter || one.name), one.parameter && el("span", { class: "quiet" }, ` of ${shortName(one.name)}`)), el("span", {}, describe(one))), 10);
  return [
    el("h2", {}, `${title}: ${changes.length}`),
    parts.has(true) ? list(parts.get(true)) : el("p", {}, `None was found in the trainer and the config of ${stems.join(", ")}.`),
    parts.has(false) && folded(`${parts.get(false).length} in other classes and functions`, () => list(parts.get(false))),
  ];
}

function compareView(given) {
  const best = given.trainer && bestStack(given);
  const state = { ...given, from: given.from ?? given.pins, to: given.to ?? (given.from ?? given.pins ? best?.id ?? stackChoices()[0]?.[0] : undefined) };
  const sides = { from: sideOf(state.from), to: sideOf(state.to) };
  const [{ from, to }, isGate] = [sides, isTheGates(state)];
  const top = isGate ? el("h2", { class: "part" }, "What else the move changes") : [heading("What a move changes"), compareForm(state, sides)];
  if (from.problem || to.problem) return [top, el("p", { class: "verdict exit-3" }, "Not in these results: the address names a stack that this page does not have.")];
  if (!from.given || !to.given) return [top, quiet("Give both sides, to see which bugs come and go, what the API loses, and which defaults change.")];

  const [old, now] = [from.given.versions, to.given.versions];
  const [before, after] = [from, to].map((side) => check(side.given, state));
  const { come, gone, shown } = bugChanges(before, after);
  const changes = grouped(apiChanges(old, now), (one) => one.kind);
  const [removed, defaults] = ["removed", "default"].map((kind) => changes.get(kind) ?? []);
  const unrecorded = apiPackages().filter((name) => ![old, now].every((side) => recorded(name, side[name])));
  const version = ({ pins }, name) => (pins[name]?.url ? "from source" : pins[name]?.version ?? (pins[name]?.bounds || "not given"));
  const [code, fault] = headlineOf(after, evidenceFor(after, state), state);
  const headline = code === 1 ? `After the move: ${fault[0].toLowerCase()}${fault.slice(1)}`
    : `${counted(come.length, "known bug")} ${come.length === 1 ? "comes" : "come"}, and ${gone.length} ${gone.length === 1 ? "goes" : "go"}`;
  const isUnsure = after.doubts.length > 0 || after.having("unknown").length > 0 || code === 3;
  const results = [
    el("h2", {}, "Measured results"),
    from.stack && to.stack
      ? [!(from.id && to.id) && quiet(`From the measured stacks with your versions of the core packages: ${nameOf(from.stack)}, and ${nameOf(to.stack)}.`), measuredChanges(from.stack.id, to.stack.id, state, { withSummary: !isGate })]
      : el("p", {}, certainty("never tried"), " This report has no cases that ran on both."),
  ];
  return [
    top,
    !isGate && banner(code === 1 ? 1 : come.length ? "warn" : isUnsure ? 3 : "info", headline,
      el("p", {}, `The API loses ${removed.length.toLocaleString("en")} names and arguments, and ${counted(defaults.length, "default")} ${defaults.length === 1 ? "changes" : "change"}.`, isUnsure && " Part of the new stack is unknown, so there may be more.")),
    tags(known.packages.map((name) => version(from.given, name) !== version(to.given, name) && `${name} ${version(from.given, name)} \u2192 ${version(to.given, name)}`)),
    unrecorded.length > 0 && quiet(`The API of ${unrecorded.join(", ")} was not compared: that needs one recorded release on each side.`,
      unrecorded.includes("transformers") && el("b", {}, " trl's configs inherit from transformers, so most of their changes are missing too.")),
    isGate && from.stack && results,
    el("h2", {}, "Known bugs"), shown,
    apiSection("Changed defaults", defaults, state, (one) => [el("code", {}, one.old), " \u2192 ", el("code", {}, one.new)]),
    apiSection("Removed from the API", removed, state, (one) => prose(replacementOf(now, one.name, one.parameter))),
    !isGate && [results, el("p", {}, "Not tested: your own job. This rehearses it on both sides:"),
      command(shellLine(["trl-compat", "gate", "--from", wordsOfPins(from.given).join(" "), "--to", wordsOfPins(to.given).join(" "), state.trainer && "--trainer", state.trainer, "--job", "python train.py"]))],
  ];
}
