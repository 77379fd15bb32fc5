// The address holds the state: each view is drawn from it, and each control changes it.

// Each view, and the parts of the data that it waits for.
const VIEWS = table(Object.entries({
  cell: [cellView, "details"], stack: [stackView, "details"], result: [resultView, "details"], bug: [bugView, "details"],
  compare: [compareView, "details", "known", "api"],
}));
const TITLE = document.title;
// For each entry of the history: its view as it was left, how far it was scrolled, and its focus.
const places = new Map();
let last;
// What the reader chose on the first screen. The links of the header lead back to it.
let mine = {};
let drawings = 0;

function stateNow() {
  const given = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([name, value]) => value || !CHOICES.includes(name)));
  const [from, to, variant] = page.comparison ?? [];
  const state = page.comparison && !location.hash.slice(1) ? { view: "compare", from, to, variant } : given;
  const isOffered = (name) => [...ask.elements[name].options].some((one) => one.value === state[name]);
  const isHome = !(state.view in VIEWS) && state.view !== "bugs";
  for (const name of isHome || state.view === "compare" ? CHOICES : []) if (!isOffered(name)) delete state[name];
  // Earlier reports called the first screen "grid" and "search".
  return isHome ? { ...state, view: page.comparison ? "home" : undefined } : state;
}

// Puts the focus back. If the element was drawn anew, it finds the one that took its place.
function refocus(old, section) {
  const twin = (one) => (old.name ? one.name === old.name : one.tagName === old.tagName && one.href === old.href && one.textContent === old.textContent);
  const found = old.isConnected && old !== document.body ? old : [...section.querySelectorAll("a, button, input, select, textarea")].find(twin);
  found?.focus({ preventScroll: true });
  return found && document.activeElement === found;
}

async function show() {
  const [state, drawing] = [stateNow(), ++drawings];
  const view = state.view ?? "home";
  const [draw, ...parts] = VIEWS[view] ?? [];
  if (state.q && !ask.elements.error.value) ask.elements.error.value = state.q;
  const [drawHome] = await Promise.all([view === "home" && drawAnswer(state), load(...parts)]);
  if (drawing !== drawings) return;

  if (!history.state?.entry) history.replaceState({ entry: `${Date.now()} ${drawing}` }, "");
  const { entry } = history.state;
  const focused = document.activeElement;
  if (last && last.entry !== entry) places.set(last.entry, { ...last, focused, scroll: scrollY, inGrid: [byId("grid").scrollLeft, byId("grid").scrollTop] });
  const earlier = last?.entry !== entry && places.get(entry);
  const section = byId(draw ? "view" : `${view}-view`);
  const content = draw && (earlier?.content || el("div", {}, draw(state)));
  const asked = view === "home" ? [address(state), ask.elements.versions.value, ask.elements.error.value].join("\n") : last?.asked;
  if (draw) section.replaceChildren(content);
  if (view === "bugs") filterBugs(state.words ?? "");
  if (view === "home") {
    // An unchanged answer keeps what the reader has unfolded.
    if (asked !== last?.asked) drawHome();
    drawGrid(state);
    mine = { ...choicesOf(state), pins: state.pins };
  }
  for (const one of document.querySelectorAll("main > section")) one.hidden = one !== section && !(one.id === "gate" && isTheGates(state));
  const current = isTheGates(state) ? "gate" : { bug: "bugs", cell: "home", stack: "home", result: "home" }[view] ?? view;
  for (const one of document.querySelectorAll("nav a")) {
    const target = one.dataset.view;
    if (target !== "gate") one.href = address({ view: target, ...(target !== "bugs" && mine) });
    one.setAttribute("aria-current", target === current ? "page" : "false");
  }
  const title = (isTheGates(state) ? byId("gate") : section).querySelector("h1");
  document.title = view === "home" ? TITLE : `${title.textContent} - trl-compat`;

  if (earlier) {
    refocus(earlier.focused, section);
    byId("grid").scrollTo(...earlier.inGrid);
    scrollTo(0, earlier.scroll);
  } else if (last && last.entry !== entry && !(view === last.view && focused.form && refocus(focused, section))) {
    (view === "home" && last.view === "home" ? byId("answer") : title).focus({ preventScroll: true });
    scrollTo(0, 0);
    if (view === "home" && (state.pins || state.trainer)) revealAnswer();
  } else if (!last && view === "home" && state.pins) {
    revealAnswer();
  }
  last = { entry, view, content, asked };
  document.body.dataset.shown = location.hash;
  document.dispatchEvent(new Event("shown"));
}

// Each list, and the box for a case, is one key of the address.
function onChoice({ target }) {
  if (!target.matches("select, [name=case]")) return;
  location.hash = address({ ...stateNow(), q: null, [target.name]: target.value || null });
}

byId("home-view").addEventListener("change", onChoice);
document.addEventListener("submit", (event) => event.preventDefault());
byId("skip").addEventListener("click", () => (byId("grid").querySelector("a[tabindex='0']") ?? byId("grid")).focus());
addEventListener("hashchange", show);
history.scrollRestoration = "manual";
document.body.classList.add("scripted");
await show();
