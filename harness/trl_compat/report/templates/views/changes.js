// The results of two stacks side by side. The changes and the tolerances come from results/compare.py.

function changedSeries(before, after) {
  const { absolute, exact, ignored } = details.rules;
  const relative = details.rules.relative[after.case];
  const series = (result) => new Map(result.fingerprint.split("|").filter(Boolean).map((part) => {
    const at = part.lastIndexOf("=[");
    return [part.slice(0, at), part.slice(at + 2, -1).split(", ").filter(Boolean)];
  }));
  const [old, now] = [series(before), series(after)];
  return [...new Set([...old.keys(), ...now.keys()])].filter((name) => {
    const [a, b] = [old.get(name) ?? [], now.get(name) ?? []];
    const close = (x, y) => x === y || (!exact.includes(name) && Math.abs(x - y) <= absolute + relative * Math.max(Math.abs(x), Math.abs(y)));
    return !ignored.includes(name) && !(a.length === b.length && a.every((x, at) => close(x, b[at])));
  });
}

function classify(before, after) {
  if (!before || !after) return "could-not-tell";
  const differ = outcomeOf(before).broken ? before.cause !== after.cause : changedSeries(before, after).length > 0;
  return details.rules.changeOf[before.outcome][after.outcome][Number(differ)];
}

function pairsOf(from, to, variant, wanted) {
  const keyed = (id) => new Map(byStack.get(id).filter((row) => row.variant === variant && wanted(row)).map((row) => [`${row.case} ${row.mode} ${row.device}`, row]));
  const [old, now] = [keyed(from), keyed(to)];
  return [...new Set([...old.keys(), ...now.keys()])].sort().map((key) =>
    ({ before: old.get(key), after: now.get(key), change: classify(old.get(key), now.get(key)) }));
}

// Many cases with one cause are one finding.
function changeFindings(change, pairs) {
  const shown = ({ before, after }) => (change === "cured" ? before : after ?? before);
  const mark = (row) => (row ? markOf(row) : el("span", { class: "mark not-run", title: "not run on this stack" }, "?"));
  const list = (own) => fewAtFirst(el("ul", { class: "results" }), own, (pair) => el("li", { "data-change": change },
    el("span", {}, caseLink(shown(pair).case)),
    el("span", { class: "place" }, el("span", { class: "quiet" }, placeName(shown(pair))), mark(pair.before), "\u2192", mark(pair.after)),
    el("span", { class: "quiet" }, change === "numbers-changed" ? changedSeries(pair.before, pair.after).join(", ") : brief(shown(pair).reason))));
  if (!outcomeOf(shown(pairs[0])).broken || change === "could-not-tell") return list(pairs);
  return [...grouped(pairs, (pair) => shown(pair).cause).values()].map((own) => {
    const bug = bugs.get(shown(own[0]).bug);
    return el("section", { class: "card" },
      el("h3", {}, bug ? caseLink(bug.id) : "No known bug", " ", bug?.case.has_fix && el("span", { class: "tag" }, bug.case.numerics ? "opt-in fix" : "has a fix")),
      el("p", {}, bug ? prose(bug.case.summary) : shown(own[0]).reason),
      folded(counted(own.length, "result"), () => list(own), own.length <= 4));
  });
}

function measuredChanges(from, to, state, { withSummary }) {
  // A gate, whose verdict takes the summary's place, runs on the old stack only what it needs to.
  const spared = ({ before, after }) => !withSummary && !before && after.outcome === "pass";
  const changes = grouped(pairsOf(from, to, state.variant ?? "stock", matcher(state)), (pair) => (spared(pair) ? "passes-on-new" : pair.change));
  const number = (change) => changes.get(change)?.length ?? 0;
  const { changes: all, newlyBroken } = details.rules;
  const compared = sum(all.filter((one) => !["could-not-tell", "unsupported"].includes(one)), number);
  const tone = newlyBroken.some(number) ? 1 : number("could-not-tell") || !sum(["unchanged", "cured", "numbers-changed"], number) ? 3 : 0;
  return [
    withSummary && el("p", { class: `verdict exit-${tone}` },
      el("b", {}, compared ? `${number("regressed")} regressed, ${number("cured")} cured` : "Nothing ran on both stacks"),
      compared > 0 && `, of ${counted(compared, "result")} compared`, ".",
      number("cause-changed") > 0 && ` ${number("cause-changed")} broke for another cause.`,
      number("could-not-tell") > 0 && ` ${number("could-not-tell")} did not run on both, or were flaky.`),
    all.filter(number).map((change) => folded(el("b", {}, `${capitalised(change).replaceAll("-", " ")}: ${number(change)}`),
      () => changeFindings(change, changes.get(change)), !withSummary && newlyBroken.includes(change))),
  ];
}
