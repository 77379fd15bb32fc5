// A cell of the grid, and the stacks in it.

function markOf(result) {
  const { stack, case: id, mode, device, variant, outcome } = result;
  const title = `${outcome}: ${id}, ${mode}, ${device}, ${variant}${result.surprise ? ", a surprise" : ""}`;
  const href = address({ view: "result", stack, case: id, mode, device, variant });
  return el("a", { class: `mark ${outcome}${result.surprise ? " surprise" : ""}`, href, title, "aria-label": title }, outcomeOf(result).symbol);
}

const caseLink = (id) => (bugs.has(id) ? link({ view: "bug", case: id }, id) : el("span", { title: cases.get(id)?.summary }, id));
const placeName = ({ mode, device }) => `${modeName(mode)}${device === "cpu" ? "" : ` on ${device.toUpperCase()}`}`;

function legend() {
  return el("ul", { class: "legend across" }, Object.entries(page.outcomes).map(([outcome, { symbol, meaning }]) =>
    el("li", { title: meaning }, el("i", { class: outcome }, symbol), outcome)));
}

// One entry for each group of results. Its marks wrap, so that a narrow screen hides no mode.
function marksList(groups, label) {
  const rank = (row) => [Object.keys(page.modes).indexOf(row.mode), row.device !== "cpu", row.variant !== "stock", row.variant === "fixed"];
  const why = (own) => {
    const worst = own.find((row) => row.surprise) ?? own.find((row) => row.cause) ?? own.find((row) => row.reason);
    if (!worst) return "";
    return worst.bug && worst.outcome !== "bug" ? [worst.surprise, " Blocked by ", caseLink(worst.bug)] : brief(`${worst.surprise} ${worst.reason}`);
  };
  const place = ([name, rows]) => el("span", { class: "place" }, el("span", { class: "quiet" }, name),
    rows.map((row, at) => [row.variant !== "stock" && (at === 0 || rows[at - 1].variant === "stock") && el("span", { class: "quiet" }, "\u2192"), markOf(row)]));
  return fewAtFirst(el("ul", { class: "results" }), [...groups], ([key, own]) => el("li", {},
    el("span", {}, label(key)), el("span", { class: "places" }, [...grouped(sortedBy(own, rank), placeName)].map(place)), el("span", { class: "quiet" }, why(own))));
}
const MARKS_HINT = "A mark after an arrow is with fixes on. Select a mark for its evidence and a replay command.";

function lockOf(stack) {
  return folded("Its lock: the version of every package", async () => {
    await load("details");
    const lock = linesOf(details.locks[stack.id]);
    const origin = quiet("From the pins ", el("code", {}, stack.pins), `, as of ${stack.date}, for Python ${stack.versions.python} on Linux.`);
    if (!lock.length) return [origin, el("p", {}, "They were not resolved.")];
    const text = `${lock.join("\n")}\n`;
    const shown = el("pre", { class: "lock" }, text);
    const save = el("a", { href: `data:text/plain,${encodeURIComponent(text)}`, download: "lock.txt" }, "Save it as lock.txt");
    return [origin, el("p", {}, copyButton(text, shown, "Copy the lock"), " ", save, ", and run ", el("code", {}, "pip install -r lock.txt"), "."), shown];
  });
}

const versionsOf = (stack) => tags(Object.entries(stack.versions).map(([name, version]) => version && `${name} ${version}`));

function stackCard(stack, rows, state, isFirst) {
  // The causes come before the cases that they block.
  const isCause = (own) => own.some((row) => row.outcome === "bug" || row.outcome === "fail");
  const all = [...grouped(rows, (row) => row.case)].sort(([a, ofA], [b, ofB]) => isCause(ofB) - isCause(ofA) || bugs.has(b) - bugs.has(a) || (a < b ? -1 : 1));
  const kinds = grouped(all, ([, own]) => (own.some((row) => row.surprise || !["pass", "unsupported"].includes(row.outcome)) ? "to look at"
    : own.every((row) => row.outcome === "unsupported") ? "unsupported" : "passing"));
  const inferred = state.case ? [] : inferredBugs(rows.filter((row) => row.variant === "stock"), { ...state, variant: "stock" });
  const carried = { trainer: state.trainer, mode: state.mode, device: state.device, family: state.family };
  return el("section", { class: "card" },
    el("h2", {}, link({ view: "stack", stack: stack.id }, nameOf(stack))),
    versionsOf(stack),
    stack.install.length > 0 && el("p", {}, link({ ...carried, pins: stack.install.join(" ") }, "Does it work?"), " \u00b7 ", link({ ...carried, view: "compare", from: stack.id }, "Compare with another stack")),
    ["to look at", "passing", "unsupported"].filter((what) => kinds.has(what)).map((what, at) =>
      folded(`${counted(kinds.get(what).length, "case")} ${what}`, () => marksList(kinds.get(what), caseLink), isFirst && at === 0)),
    inferred.length > 0 && folded([`${counted(inferred.length, "more bug")} by range, not run here `, certainty("inferred")],
      () => bullets(inferred.map((id) => [caseLink(id), ": ", prose(cases.get(id).summary)]))),
    lockOf(stack));
}

function stacksView(title, chosen, state) {
  const wanted = matcher(state);
  const lacking = chosen.length > 0 && chosen.every((stack) => stack.lacks.includes(state.trainer));
  if (lacking) {
    return [heading(title), banner(1, "This release has no such trainer", el("p", {}, certainty("absent"), ` ${trainerName(state.trainer)} is in `, el("code", {}, page.trainers[state.trainer].range), ". ",
      link({ trainer: state.trainer }, "See the stack to use"), "."))];
  }
  const filled = chosen.map((stack) => [stack, byStack.get(stack.id).filter(wanted)]).filter(([, rows]) => rows.length).sort((a, b) => b[1].length - a[1].length);
  if (!filled.length) return missing("result for this stack and these filters");
  const active = FILTERS.filter((name) => state[name]);
  return [
    heading(title),
    active.length > 0 && quiet(`Only ${active.map((name) => `${name} ${state[name]}`).join(", ")}. `, link({ ...state, ...filtersOf({}) }, "Show all")),
    quiet(`${counted(filled.length, "stack")}. ${MARKS_HINT}`),
    legend(),
    fewAtFirst(el("div"), filled, (one) => stackCard(...one, state, one === filled[0]), 10),
  ];
}

function cellView(state) {
  const isInside = (stack, name) => state[name] === undefined || placeOf(stack, name, state) === state[name];
  const chosen = [...stacks.values()].filter((stack) => isInside(stack, "trl") && isInside(stack, "transformers"));
  return stacksView(nameOf({ versions: state, pins: "Stacks" }), chosen, state);
}

function stackView(state) {
  const stack = stacks.get(state.stack);
  return stack ? stacksView(nameOf(stack), [stack], state) : missing("such stack");
}
