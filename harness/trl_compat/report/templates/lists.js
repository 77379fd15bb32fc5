// Small helpers for lists, tables and text.

const unique = (items) => [...new Set(items)];
const uniqueBy = (items, key) => [...grouped(items, key).values()].map(([first]) => first);
const sum = (items, value = Number) => items.reduce((total, item) => total + value(item), 0);
const pairsIn = (items) => items.flatMap((one, at) => items.slice(at + 1).map((other) => [one, other]));
// `key` gives a list of numbers.
const sortedBy = (items, key) => items.map((item) => [key(item), item]).sort(([a], [b]) => inOrder(a, b)).map(([, item]) => item);
// An object with no inherited keys, since a pasted name may be "constructor".
const table = (pairs) => Object.setPrototypeOf(Object.fromEntries(pairs), null);

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    const group = groups.get(name);
    if (group) group.push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

// The first truthy answer.
function firstOf(items, answer) {
  for (const item of items) {
    const found = answer(item);
    if (found) return found;
  }
}

// Like Python's `functools.cache`.
function remembered(compute) {
  const answers = new Map();
  return (...given) => {
    const values = given.slice(0, compute.length);
    const key = values.length === 1 && !Array.isArray(values[0]) ? values[0] : values.join("\n");
    if (!answers.has(key)) answers.set(key, compute(...values));
    return answers.get(key);
  };
}

const afterLast = (text, mark) => text.slice(text.lastIndexOf(mark) + 1);
const beforeLast = (text, mark) => text.slice(0, Math.max(0, text.lastIndexOf(mark)));
const straightened = (text) => text.replace(/[\u2018\u2019]/g, "'").replace(/[\u201c\u201d]/g, '"');
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const brief = (text, most = 200) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const shellLine = (words) => words.filter(Boolean).map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

// A pattern as Python's `fullmatch`, `match` and `finditer` use it.
const whole = remembered((rule) => new RegExp(`^(?:${rule.source})$`, rule.flags));
const atStart = remembered((rule) => new RegExp(`^(?:${rule.source})`, rule.flags));
const every = remembered((rule) => new RegExp(rule.source, `${rule.flags}g`));
