// Unpacks what page_data.py packed.

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function fillIn(rows, columns) {
  for (const [field, [values, places]] of Object.entries(columns)) {
    for (let at = 0; at < places.length; at++) rows[at][field] = values[places[at]];
  }
}

const page = await unpack("first");
const results = page.columns.stack[1].map(() => ({}));
fillIn(results, page.columns);
// Maps, since an id from a file or an address may be "constructor".
const stacks = new Map(page.order.map((id) => [id, { id, ...page.stacks[id] }]));
const cases = new Map(Object.entries(page.cases));
const bugs = new Map(page.bugs.map((bug) => [bug.id, bug]));
const byStack = grouped(results, (result) => result.stack);
const valuesOf = (field) => page.columns[field][0];
const VARIANTS = ["stock", "default", "fixed"].filter((name) => valuesOf("variant").includes(name));
const BROKEN = new Set(["bug", "blocked", "fail", "unresolvable"]);
const MEASURED = new Set(["pass", "bug", "blocked", "fail"]);
const UNTOLD = new Set(["flaky", "not-run"]);

// Evidence, locks, reasons and fingerprints. Every view but the grid waits for them.
let closer;
let unpacking;
function lookCloser() {
  return (unpacking ??= unpack("closer").then((part) => {
    fillIn(results, part.columns);
    closer = part;
  }));
}
const linesOf = (places) => places.map((place) => closer.lines[place]);

// Whether a result passes the filters. A case of no trainer concerns them all.
function matcher(state) {
  const wanted = new Set();
  for (const [id, { trainer, also }] of cases) {
    const concerns = !state.trainer || !trainer || [trainer, ...also].includes(state.trainer);
    if (concerns && (!state.case || id === state.case)) wanted.add(id);
  }
  return (result) =>
    wanted.has(result.case) &&
    (!state.mode || result.mode === state.mode) &&
    (!state.device || result.device === state.device);
}

function nameOf({ versions, pins }) {
  const named = ["trl", "transformers"].filter((name) => versions[name]);
  return named.map((name) => `${name} ${versions[name]}`).join(" \u00d7 ") || pins;
}

const knownBug = (result) => (result.outcome === "bug" ? result.case : result.blocked_by);
