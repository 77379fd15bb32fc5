// Unpacks the parts that page_data.py packed. Only the results are needed at first.

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Compiles the patterns of page/patterns.py, and makes each object a plain table.
function revived(value) {
  if (value === null || typeof value !== "object") return value;
  if (typeof value.regex === "string") return new RegExp(value.regex, value.flags);
  if (Array.isArray(value)) return typeof value[0] === "number" ? value : value.map(revived);
  return table(Object.entries(value).map(([name, inner]) => [name, revived(inner)]));
}

// The columns of the results, each as its distinct values and an index for each result.
const columns = {};
class Result {
  constructor(at) {
    this.at = at;
  }
}
function addColumns(added) {
  for (const [field, [values, indices]] of Object.entries(added)) {
    columns[field] = values;
    Object.defineProperty(Result.prototype, field, { get() { return values[indices[this.at]]; } });
  }
}

const page = await unpack("first");
for (const one of [page.trainers, page.modes, page.engines, page.ranked, ...Object.values(page.ranked)]) Object.setPrototypeOf(one, null);
addColumns(page.columns);
const results = page.columns.stack[1].map((_, at) => new Result(at));
// Maps, since an id from a file or an address may be "constructor".
const stacks = new Map(page.order.map((id) => [id, { id, ...page.stacks[id] }]));
const cases = new Map(Object.entries(page.cases));
const bugs = new Map(page.bugs.map((bug) => [bug.id, bug]));
const byStack = grouped(results, (result) => result.stack);
const outcomeOf = (result) => page.outcomes[result.outcome];

// `details` has evidence, locks, reasons and fingerprints. `known` is what `check` knows, and
// `errorRules` and `api` are what `explain` adds to that.
let details, known, errorRules, api;
const PARTS = {
  details: (part) => addColumns((details = part).columns),
  known: (part) => (known = revived(part)),
  errors: (part) => (errorRules = revived(part)),
  api: (part) => (api = revived(part)),
};
const loadPart = remembered(async (name) => PARTS[name](await unpack(`part-${name}`)));
const load = (...names) => Promise.all(names.filter(Boolean).map(loadPart));
const linesOf = (indices) => indices.map((index) => details.lines[index]);

const isOf = (info, trainer) => info.trainer === trainer || info.also.includes(trainer);

// Whether a result passes the filters. A case of no trainer concerns them all.
function matcher({ trainer, family, mode, device, case: part }) {
  const named = (id) => (cases.has(part) ? id === part : id.includes(part));
  const wanted = (trainer || family || part) && new Set([...cases].filter(([id, info]) =>
    (!trainer || !info.trainer || isOf(info, trainer)) && (!family || info.family === family) && (!part || named(id))).map(([id]) => id));
  return (result) => (!wanted || wanted.has(result.case)) && (!mode || result.mode === mode) && (!device || result.device === device);
}

// Whether the trainer itself ran. A repro runs only one of the trainers that its bug strikes.
const tellsOf = (result, trainer) => outcomeOf(result).measured && (!trainer || cases.get(result.case).trainer === trainer);

function nameOf({ versions, pins }) {
  const named = ["trl", "transformers"].filter((name) => versions[name]);
  return named.map((name) => `${name} ${versions[name]}`).join(" \u00d7 ") || pins;
}

const trainerName = (name) => page.trainers[name]?.stem ?? name;
const modeName = (name) => page.modes[name] ?? name;
// What is chosen besides the trainer, in words: "with DDP on CUDA".
const setupName = ({ mode, device, family }) =>
  [mode && `with ${modeName(mode)}`, device && `on ${device.toUpperCase()}`, family && `for ${family} models`].filter(Boolean).join(" ");

// The stacks of this page that have these versions, the fullest first.
function stacksWith(given) {
  const locks = [...stacks.values()].map((stack) => ({ stack, lock: stack.versions }));
  return sortedBy(stacksLike(given, locks).map((one) => one.stack), (stack) => [-byStack.get(stack.id).length]);
}

const givenOfStack = (stack) => givenOf(stack.install.map(requirementOf).filter(Boolean));

// The pins that an answer depends on. The rest stay out of addresses and commands.
function wordsOfPins(given) {
  const named = [...known.bugs.flatMap((bug) => bug.curedByInstalling), ...conflictsOf(given).flatMap((one) => one.problem.split(/[^\w-]+/))];
  const kept = Object.values(given.pins).filter(({ name }) => matters(name) || named.includes(name));
  return sortedBy(kept, ({ name }) => [(page.core.indexOf(name) + 100) % 100]).map(pinText);
}
const pinsAddress = (given) => [...wordsOfPins(given), given.python && `python==${given.python}`].filter(Boolean).join(" ");
