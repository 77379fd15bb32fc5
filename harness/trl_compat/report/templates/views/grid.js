// The grid under filters. The tables that decide a square's state come from overview.py.

const FILTERS = ["trainer", "case", "mode", "device", "family"];
const filtersOf = (state) => Object.fromEntries(FILTERS.map((name) => [name, state[name] || null]));
const byMinor = (state) => (state.releases ? state.releases === "minor" : page.byMinor);
// Each version's minor release, and its place counted from the newest.
const MINORS = new Map(page.releases);
const RELEASE_ORDER = new Map(page.releases.map(([version], at) => [version, at]));
const newestFirst = (versions) => sortedBy(unique(versions), (version) => [RELEASE_ORDER.get(version)]);

// The row or column in which a stack is shown.
function placeOf(stack, name, state) {
  const version = stack.versions[name] ?? "";
  return byMinor(state) ? MINORS.get(version) : version;
}

// The bugs whose ranges take in a stack of the square, and of which its results say nothing.
function inferredBugs(rows, { trainer, mode, device, family, variant }) {
  const told = new Set();
  const ran = new Set();
  for (const row of rows) {
    const { measured } = outcomeOf(row);
    if (measured) ran.add(row.stack);
    if (measured || row.outcome === "unsupported") told.add(row.case).add(row.cause);
  }
  return unique([...ran].flatMap((id) => stacks.get(id).declared)).filter((id) => {
    const info = cases.get(id);
    return !told.has(id) && !(fixIsOn(info, variant) && !info.stands_down_in?.includes(mode)) && (!trainer || !info.trainer || isOf(info, trainer)) &&
      (!mode || info.strikes_in.includes(mode)) && (!device || info.strikes_on.includes(device)) && (!family || info.family === family);
  });
}

// Null where nothing was tried.
function square(own, rows, enough, state) {
  if (state.trainer && own.every((stack) => stack.lacks.includes(state.trainer))) return { kind: "absent", mark: page.certainties.absent, sentence: "This release has no such trainer" };
  const measured = rows.filter((row) => outcomeOf(row).measured);
  const broken = measured.filter((row) => row.outcome !== "pass");
  // A square is about the chosen trainer only if that trainer ran.
  const trainer = !state.case && state.trainer;
  if (!measured.some((row) => tellsOf(row, trainer))) {
    const kind = page.unmeasured.find((one) => rows.some((row) => row.outcome === one && (!trainer || cases.get(row.case).trainer === trainer)));
    return kind && { kind, mark: page.outcomes[kind].symbol, sentence: `${kind}: ${page.outcomes[kind].meaning}` };
  }
  const [causes, passed] = [new Set(broken.map((row) => row.cause)).size, measured.length - broken.length];
  const [inferred, untold] = [state.case ? 0 : inferredBugs(rows, state).length, rows.filter((row) => outcomeOf(row).untold).length];
  const thin = new Set(measured.map((row) => row.case)).size < enough;
  let level = page.levels.find(({ share }) => passed >= share * measured.length);
  const isMostlyBroken = level.mark.startsWith("!") && broken.some((row) => cases.get(row.case).kind === "contract");
  if (inferred > causes && !isMostlyBroken) level = page.inferredLevel;
  const sentence = [`${passed} of ${measured.length} pass`, causes && counted(causes, "cause"), inferred && `${counted(inferred, "more bug")} inferred from ranges`, untold && `${untold} could not tell`, thin && "few cases"];
  return {
    kind: level.state + (thin && level !== page.inferredLevel ? " thin" : ""),
    mark: level.mark.replace("{}", causes + inferred) + (untold ? "?" : ""),
    heat: page.heats.filter((least) => causes + inferred >= least).length,
    sentence: sentence.filter(Boolean).join(", "),
  };
}

let drawnGrid;

function drawGrid(given) {
  const state = { ...filtersOf(given), variant: given.variant ?? "stock", releases: byMinor(given) ? "minor" : "every", columns: given.columns ?? "transformers" };
  for (const name of ["case", "releases", "columns"]) byId("filters").elements[name].value = state[name] ?? "";
  // An unchanged grid keeps its place for the keyboard.
  if (drawnGrid === (drawnGrid = address(state))) return;
  const wanted = matcher(state);
  const chosen = new Map([...byStack].map(([id, rows]) => [id, rows.filter(wanted)]).filter(([, rows]) => rows.length));
  const ids = new Set();
  for (const rows of chosen.values()) for (const row of rows) ids.add(row.case);
  const place = (name) => (stack) => placeOf(stack, name, state);
  // Rows and columns stay as they are from one variant to the next, so that the eye can compare.
  const isAbsent = (stack) => chosen.size > 0 && !state.case && stack.lacks.includes(state.trainer);
  const present = [...stacks.values()].filter((stack) => chosen.has(stack.id) || isAbsent(stack));
  const [lines, byTrainer] = [grouped(present, place("trl")), state.columns === "trainers"];
  const heads = byTrainer ? Object.keys(page.ranked[""]).filter((name) => !state.trainer || name === state.trainer) : newestFirst(present.map(place("transformers")));
  const rowsOf = (own) => own.flatMap((stack) => (chosen.get(stack.id) ?? []).filter((row) => row.variant === state.variant));
  const ofTrainer = remembered((trainer) => matcher({ trainer }));

  function cell(found, name, target) {
    if (!found) return el("td");
    const title = `${name}: ${found.sentence}`;
    return el("td", {}, el("a", { class: found.kind, "data-heat": found.heat, title, "aria-label": title, href: address(target), tabindex: -1 }, found.mark));
  }

  function line(trl) {
    const [cells, enough] = [grouped(lines.get(trl), place("transformers")), Math.min(page.enoughCases, ids.size)];
    const [fullest] = sortedBy([...lines.get(trl)].reverse(), (stack) => [-rowsOf([stack]).length]);
    const ofColumn = byTrainer
      ? (trainer) => cell(square([fullest], rowsOf([fullest]).filter(ofTrainer(trainer)), enough, { ...state, trainer }), `${trainerName(trainer)} on ${nameOf(fullest)}`, { view: "stack", stack: fullest.id, ...filtersOf(state), trainer })
      : (transformers) => cell(cells.has(transformers) && square(cells.get(transformers), rowsOf(cells.get(transformers)), enough, state), `trl ${trl}, transformers ${transformers}`, { view: "cell", trl, transformers, releases: state.releases, ...filtersOf(state) });
    const absent = !byTrainer && lines.get(trl).every(isAbsent) &&
      el("td", { class: "absent-row", colspan: heads.length }, el("span", {}, `${page.certainties.absent} This release has no such trainer`));
    return el("tr", {}, el("th", { scope: "row" }, trl || "none"), absent || heads.map(ofColumn));
  }

  const corner = el("td", { class: "corner" }, el("span", {}, `${byTrainer ? "trainer" : "transformers"} \u2192`), el("span", {}, "trl \u2193"));
  const grid = el("table", { class: heads.length <= page.mostColumns || byTrainer ? "grid wide" : "grid", style: `--columns: ${heads.length}`, onkeydown: moveInGrid },
    el("thead", {}, el("tr", {}, corner, heads.map((name) => el("th", { scope: "col" }, byTrainer ? trainerName(name) : name || "none")))),
    el("tbody", {}, newestFirst([...lines.keys()]).map(line)));
  grid.querySelector("a")?.setAttribute("tabindex", 0);
  const hasSharded = !state.mode && columns.mode.some((mode) => !page.defaultModes.includes(mode));
  const setup = [state.trainer && `for ${trainerName(state.trainer)}`, setupName(state), hasSharded && "in any mode", state.case && `in cases named \u201c${state.case}\u201d`, page.variantNames[state.variant]].filter(Boolean).join(" ");
  const isEmpty = !grid.querySelector("a:not(.absent)");
  byId("grid").replaceChildren(isEmpty ? el("p", { class: "verdict exit-3" }, el("b", {}, "Never measured. "), `No result in this report is ${setup}.`) : grid);
  byId("gain").textContent = isEmpty ? "" : plain(`Results ${setup}. ${byTrainer ? "Each row is the stack of that trl on which most ran. " : ""}${gain(chosen, state.variant)}`);
}

// How many broken results the fixes cure, of those that ran both with and without them.
function gain(chosen, variant) {
  const against = variant === "stock" ? page.variants.at(-1) : variant;
  const withFixes = [...chosen.values()].flatMap((rows) => {
    const broken = grouped(rows.filter((row) => row.cause && row.variant === "stock" && outcomeOf(row).failed), (row) => row.case);
    return rows.filter((row) => row.variant === against && broken.get(row.case)?.some((one) => one.mode === row.mode && one.device === row.device) && outcomeOf(row).measured);
  });
  if (against === "stock" || !withFixes.length) return "";
  const cured = withFixes.filter((row) => row.outcome === "pass").length;
  const fixes = against === "fixed" ? "All the fixes together" : "The default fixes";
  return `${fixes} cure ${cured.toLocaleString("en")} of the ${counted(withFixes.length, "broken result")} that ran both ways.`;
}

// The grid is one stop for Tab, and the arrows move between its cells.
function moveInGrid(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey) return;
  event.preventDefault();
  const distance = (cell) => {
    const [down, right] = [cell.parentNode.rowIndex - from.parentNode.rowIndex, cell.cellIndex - from.cellIndex];
    const ahead = down * step[0] + right * step[1];
    const aside = Math.abs(step[0] ? right : down);
    return ahead > 0 ? (step[0] ? ahead * 1000 + aside : aside * 1000 + ahead) : Infinity;
  };
  const ranked = [...event.currentTarget.querySelectorAll("a[href]")].map((one) => [distance(one.parentNode), one]);
  const [least, next] = ranked.reduce((best, one) => (one[0] < best[0] ? one : best));
  if (least === Infinity) return;
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

// There may be thousands, so they are listed only when the box is first used.
byId("filters").elements.case.addEventListener("focus", () => byId("case-names").append(...[...columns.case].sort().map((value) => el("option", { value }))), { once: true });
