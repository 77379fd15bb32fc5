// A known bug: what it is, where it strikes and what cures it.

function cureOf({ case: info, cured_by: curedBy, device }) {
  if (!info.strikes) return el("p", {}, "No release is known to have it.");
  return [
    el("p", {}, el("b", {}, "Pin: "), "keep out of ", el("code", {}, info.strikes), ".", device && ` It strikes ${device}.`,
      curedBy.length > 0 && ` It was measured to pass from ${curedBy.join(", or from ")}.`),
    info.has_fix
      ? [el("p", {}, el("b", {}, "Or patch: "), info.numerics ? "its fix changes what training computes, so you opt in." : "its fix is on by default."), runCommand(info.numerics)]
      : el("p", {}, el("b", {}, "No fix. "), prose(info.no_fix)),
  ];
}

function bugCard(bug) {
  return el("section", { class: "card prose" }, el("h2", {}, caseLink(bug.id)), el("p", {}, prose(bug.case.summary)), cureOf(bug));
}

function stripOf(bug, name, releases) {
  return [el("h3", {}, name), el("ol", { class: "strip" }, releases.map(({ version, state, declared }) => {
    const title = `${name} ${version}: ${state === "mixed" ? "it depends on the other packages" : state}`;
    const cell = ["trl", "transformers"].includes(name) && address({ view: "cell", [name]: version, releases: "every", case: bug.id });
    return el("li", { class: declared && "declared" },
      el("a", { class: state, title, "aria-label": cell && title, href: cell }, el("b", {}, state === "mixed" ? "B/\u2713" : page.outcomes[state].symbol), version));
  }))];
}

function bugView(state) {
  const bug = bugs.get(state.case);
  if (!bug) return missing("such bug");
  const info = bug.case;
  const own = grouped(results.filter((row) => row.case === bug.id), (row) => row.stack);
  const newest = new Map(page.order.filter((id) => own.has(id)).reverse().map((id) => [id, own.get(id)]));
  const report = page.links[bug.id] ? el("a", { href: page.links[bug.id], rel: "noreferrer" }, info.report) : info.report;
  return [
    heading(bug.id),
    tags([info.silent && "silent", info.strikes_in.length === 1 && `${info.strikes_in[0]} only`, bug.device, info.trainer || "any trainer", ...info.also, info.family !== page.defaultFamily && info.family]),
    el("div", { class: "prose" },
      el("p", {}, el("b", {}, prose(info.summary))),
      bug.explanation.map((text) => el("p", {}, prose(text))),
      info.report && el("p", {}, "Upstream: ", report),
      info.signature && el("pre", {}, info.signature),
      el("section", { class: "card" }, el("h2", {}, "Cure"), cureOf(bug))),
    el("h2", {}, "Where it strikes"),
    quiet("The releases that were measured, without fixes. The line marks the declared range."),
    Object.entries(bug.strips).map(([name, releases]) => stripOf(bug, name, releases)),
    legend(),
    folded(`Its results on ${counted(own.size, "stack")}`, () =>
      [quiet(MARKS_HINT), marksList(newest, (id) => link({ view: "stack", stack: id }, nameOf(stacks.get(id))))]),
    el("h2", {}, info.has_fix ? `The fix: ${bug.verified ? "verified" : "not verified by these results"}` : "Measurement"),
    el("div", { class: "prose" }, bug.fix.map((text) => el("p", {}, prose(text))), quiet(bug.verification)),
    bug.source && [el("h2", {}, "The repro"), el("pre", { class: "source", tabindex: 0 }, bug.source)],
  ];
}

// The list of bugs is in the page already. This hides those that lack one of the words.
function filterBugs(words) {
  const found = new Set(bugsWithWords(words).map((bug) => bug.id));
  byId("bug-words").value = words;
  for (const row of document.querySelectorAll("[data-bug]")) row.hidden = !found.has(row.dataset.bug);
  byId("bug-count").textContent = words ? `${found.size} of ${counted(bugs.size, "bug")}` : counted(bugs.size, "bug");
}

byId("bug-words").addEventListener("input", ({ target }) => {
  history.replaceState(history.state, "", address({ view: "bugs", words: target.value || null }));
  show();
});
