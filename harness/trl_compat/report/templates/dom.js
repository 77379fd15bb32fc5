// Building elements. Text only ever enters the page as a text node.

function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

function address(state) {
  return "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value != null));
}

const link = (state, ...children) => el("a", { href: address(state) }, ...children);
const heading = (...children) => el("h1", { tabindex: -1 }, ...children);
const quiet = (...children) => el("p", { class: "quiet" }, ...children);
const tags = (texts) => el("p", { class: "tags" }, texts.map((text) => text && el("span", { class: "tag" }, text)));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const brief = (text) => (text.length > 200 ? `${text.slice(0, 199)}\u2026` : text);
const missing = (what) => [heading("Not in these results"), el("p", {}, `This page has no ${what}.`)];

// A docstring's paragraph, with what is between backticks as code.
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));

// Its content is made when it is first opened.
function folded(summary, content, open = false) {
  const node = el("details", { open }, el("summary", {}, summary));
  const fill = () => node.append(el("div", {}, content()));
  if (open) fill();
  else node.addEventListener("toggle", fill, { once: true });
  return node;
}

function command(text) {
  const shown = el("pre", {}, text);
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(shown);
      target.textContent = "Selected";
    }
  };
  return el("div", { class: "command" }, shown, el("button", { onclick: copy }, "Copy"));
}

function select(name, label, choices, chosen) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("label", {}, label, el("select", { name }, options));
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}
