// The stack to use for a trainer, and why.

function installLine(stack, { mode }) {
  const unwanted = Object.values(page.engines).filter((name) => name !== page.engines[mode]);
  return shellLine(["pip", "install", ...stack.install.filter((pin) => !unwanted.includes(pin.split("==")[0]))]);
}

// The trainer's own cases that were measured on a stack, without fixes, in the chosen setup.
function ownRunsOn(state) {
  const wanted = matcher({ ...state, case: null });
  return (stack) => byStack.get(stack.id).filter((row) => row.variant === "stock" && tellsOf(row, state.trainer) && wanted(row));
}

// A report of repros alone, such as the default matrix, has no such case.
const hasPlainRun = (trainer) => cases.has(`${trainer}-trains`);

// The stacks on which the trainer was seen to work without fixes in the chosen setup, best first.
function usableStacks(state, most = Infinity) {
  const [ownRuns, isOtherFamily] = [ownRunsOn(state), !isPlainSetup({ family: state.family })];
  const shows = (id) => (!hasPlainRun(state.trainer) ? !id.endsWith("-imports") : isOtherFamily ? cases.get(id).kind === "contract" : id === `${state.trainer}-trains`);
  const passed = (stack) => ownRuns(stack).filter((row) => row.outcome === "pass" && shows(row.case)).length;
  const all = ((page.ranked[state.mode] ?? page.ranked[""])[state.trainer] ?? []).map((id) => stacks.get(id));
  const usable = [];
  // The ranking is mostly of the default family. Another one has no plainest case, so all its contracts count.
  for (const stack of isOtherFamily ? sortedBy(all, (one) => [-passed(one)]) : all) if (usable.length < most && passed(stack)) usable.push(stack);
  return usable;
}

const bestStack = (state) => usableStacks(state, 1)[0];

function everRan(state) {
  const wanted = matcher({ ...state, case: null });
  return results.some((row) => tellsOf(row, state.trainer) && wanted(row));
}

function neverMeasured(state) {
  const setup = [state.trainer && trainerName(state.trainer), setupName(state)].filter(Boolean).join(" ");
  if (everRan(state)) return null;
  return [
    banner(3, "Never measured", el("p", {}, `Nothing in this report ran ${setup || "at all"}, so it cannot say whether that works.`)),
    el("p", {}, "To measure it on the packages that you have installed:"),
    matrixCommand(["--here"], state),
  ];
}

function bestTable(state) {
  const [wanted, ran] = [matcher({ ...state, case: null }), new Set()];
  for (const row of results) if (outcomeOf(row).measured && wanted(row)) ran.add(row.case);
  const trainers = grouped(Object.keys(page.trainers), (name) => [...ran].some((id) => cases.get(id).trainer === name));
  const rows = (trainers.get(true) ?? []).map((trainer) => [trainer, bestStack({ ...state, trainer })]);
  const line = ([trainer, stack]) => {
    const shown = stack && el("pre", { hidden: true }, installLine(stack, state));
    return el("tr", {}, el("th", { scope: "row" }, link({ ...state, trainer }, trainerName(trainer))), stack
      ? [el("td", {}, stack.versions.trl), el("td", {}, stack.versions.transformers), el("td", { class: "end" }, copyButton(installLine(stack, state), shown), shown)]
      : el("td", { colspan: 3, class: "quiet" }, "not seen to train"));
  };
  return [
    el("h2", {}, `The best measured stack for each trainer ${setupName(state)}`.trim()),
    quiet("Best does not mean free of bugs. Choose a trainer to see why, and what still strikes it."),
    el("table", { class: "list compact best" },
      el("thead", {}, el("tr", {}, ["Trainer", "trl", "transformers", "pip install"].map((name, at) => el("th", { scope: "col", class: at === 3 && "end" }, name)))),
      el("tbody", {}, rows.map(line))),
    trainers.has(false) && el("p", {}, certainty("never tried"), ` ${trainers.get(false).map(trainerName).join(", ")}: never measured in this report.`),
  ];
}

function bugsInWords(answer) {
  const [count, open] = [answer.threats.length, answer.threats.filter((one) => one.fix !== "verified").length];
  if (!count) return answer.exitCode ? "no bug that is known to strike, though some are undecided" : "no known bug";
  const undecided = answer.having("unknown").filter((one) => !one.where.length).length;
  return `${counted(count, "known bug")}, ${open ? `${open} without a verified fix` : count > 1 ? "all with a fix" : "with a fix"}${undecided ? `, and ${undecided} undecided` : ""}`;
}

function bestAnswer(state) {
  const [usable, name] = [usableStacks(state), trainerName(state.trainer)];
  if (!usable.length) return banner(3, `No stack was seen to train ${name} ${setupName(state)}`.trim(), el("p", {}, "It failed without the fixes, or its plainest case did not run. The grid below shows what ran."));
  const [best] = usable;
  const [newest] = sortedBy(usable, (stack) => [RELEASE_ORDER.get(stack.versions.trl)]);
  const [answer, ofNewest] = [best, newest].map((stack) => check(givenOfStack(stack), { ...state, variant: "stock" }));
  const gone = [...stacks.values()].reverse().find((stack) => stack.versions.trl && RELEASE_ORDER.get(stack.versions.trl) < RELEASE_ORDER.get(newest.versions.trl));
  const [runs, verb] = [ownRunsOn(state)(best), hasPlainRun(state.trainer) ? "train" : "run"];
  const order = isPlainSetup({ family: state.family }) ? "Those that were tried thoroughly come first" : `Those that pass the most ${state.family} cases come first`;
  const pinsOf = (stack) => stack.install.join(" ");
  return [
    banner("info", `For ${name}, use ${nameOf(best).replace("\u00d7", "with")}`,
      el("p", {}, certainty("measured"), ` It was seen to ${verb} ${setupName(state)}`.trimEnd(), `, and has ${bugsInWords(answer)}.`), rareNote(state)),
    command(installLine(best, state)),
    lockOf(best),
    el("h3", {}, "Why this one"),
    el("p", {}, `${name} was seen to ${verb} without fixes on ${counted(usable.length, "measured stack")}. ${order}, then those with the fewest bugs that have no fix, then the fewest bugs. A newer release wins only a tie. On this one, `,
      link({ ...state, view: "stack", stack: best.id }, `${runs.filter((row) => row.outcome === "pass").length} of its ${counted(runs.length, "result")} passed`), "."),
    el("h3", {}, "The newest that is usable"),
    newest.versions.trl === best.versions.trl ? el("p", {}, `It is also the newest trl on which ${name} was seen to ${verb}.`) : [
      el("p", {}, el("b", {}, nameOf(newest)), ` has ${bugsInWords(ofNewest)}. `, link({ ...state, pins: pinsOf(newest) }, "Check it"), ", or ",
        link({ ...state, view: "compare", from: best.id, to: newest.id }, "compare the two"), "."),
      command(installLine(newest, state))],
    gone?.lacks.includes(state.trainer) && el("p", {}, certainty("absent"), ` trl ${gone.versions.trl} has no such trainer. It is in `, el("code", {}, page.trainers[state.trainer].range), "."),
    answer.threats.length > 0 && [el("h3", {}, `What still strikes trl ${best.versions.trl}`), findingList(answer.threats, answer, 3), fixCommand(answer, "Start")],
    quiet(NOT_TESTED),
  ];
}
