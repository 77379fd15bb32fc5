// One result: its evidence, and how to run it again.

function replayCommand(result) {
  const { start, options } = details.replay;
  return [start, ...Object.entries(options).map(([name, quoted]) => quoted[result[name]])].join(" ");
}

function rankOf([, chain, stalled, violations, tail]) {
  const log = linesOf(tail).slice(1).join("\n");
  return [
    violations.map(linesOf).map(([invariant, expected, observed, tolerance]) => [
      el("h3", {}, `Broken invariant: ${invariant}`),
      el("pre", {}, `expected   ${expected}\nobserved   ${observed}`, Number(tolerance) > 0 && `\ntolerance  ${tolerance}`)]),
    chain.map(linesOf).map(([type, message, ...frames], at) => [
      el("h3", {}, `${at ? "Caused by" : "Raised"} ${type}`),
      el("pre", {}, frames.map((frame) => frame + "\n"), el("b", {}, `${type}: ${message}`))]),
    stalled.map(linesOf).map(([library, ...frames]) => [
      el("h3", {}, library ? `Stalled in ${library}` : "Stalled"), el("pre", {}, frames.join("\n"))]),
    log && [el("h3", {}, "The end of the log"), el("pre", {}, log)],
  ];
}

function evidenceOf(result) {
  if (!Object.hasOwn(details.evidence, result.evidence)) return [];
  const [first, ranks] = details.evidence[result.evidence];
  return [el("h2", {}, "Evidence"), ranks.map((rank) => {
    const [number, ended] = [rank[0], details.lines[rank[4][0]]];
    const title = `Rank ${number}${number === first && ranks.length > 1 ? ", the first to fail" : ""}${ended && `: ${ended}`}`;
    return folded(title, () => rankOf(rank), number === first);
  })];
}

function resultView(state) {
  const siblings = (byStack.get(state.stack) ?? []).filter((row) => row.case === state.case);
  const result = siblings.find((row) => ["mode", "variant", "device"].every((name) => row[name] === state[name]));
  if (!result) return missing("such result");
  const stack = stacks.get(result.stack);
  const { symbol, meaning } = outcomeOf(result);
  const bug = bugs.get(result.bug);
  return [
    heading(result.case, " on ", link({ view: "stack", stack: stack.id }, nameOf(stack))),
    bug?.id !== result.case && el("p", { class: "prose" }, prose(cases.get(result.case).summary)),
    el("p", {}, el("span", { class: `mark ${result.outcome}`, "aria-hidden": "true" }, symbol), " ", el("b", {}, result.outcome), `: ${meaning}`),
    tags([result.variant, result.ranks > 1 ? `${result.mode}, ${result.ranks} ranks` : result.mode, result.device, result.seconds && `${result.seconds} s`]),
    result.surprise && el("p", { class: "verdict exit-1" }, result.surprise),
    result.reason && el("pre", {}, result.reason),
    bug && bugCard(bug),
    evidenceOf(result),
    result.fingerprint && [el("h2", {}, "What it computed"), el("pre", {}, result.fingerprint.replaceAll("|", "\n"))],
    el("h2", {}, "Replay"),
    command(replayCommand(result)),
    el("h2", {}, "This case on this stack"),
    marksList(new Map([[result.case, siblings]]), caseLink),
    el("h2", {}, "Stack"),
    versionsOf(stack),
    lockOf(stack),
  ];
}
