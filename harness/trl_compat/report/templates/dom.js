// Building elements. Text only ever enters the page as a text node.

// Controls can reorder even the text of a node, so they are spelled out.
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const plain = (text) => text.replace(CONTROLS, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);
// How many entries of a long list are shown at first.
const AT_FIRST = 40;

function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(typeof child === "string" ? plain(child) : child);
  return node;
}

const byId = (id) => document.getElementById(id);
const address = (state) => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value != null));
const link = (state, ...children) => el("a", { href: address(state) }, ...children);
const heading = (...children) => el("h1", { tabindex: -1 }, ...children);
const quiet = (...children) => el("p", { class: "quiet" }, ...children);
const tags = (texts) => el("p", { class: "tags" }, texts.map((text) => text && el("span", { class: "tag" }, text)));
const bullets = (items, name) => items.length > 0 && el("ul", { class: name }, items.map((item) => el("li", {}, item)));
const missing = (what) => [heading("Not in these results"), el("p", {}, `This page has no ${what}.`)];

// A docstring's paragraph, with what is between backticks as code.
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));

// How something is known. Each kind has its own word, sign and outline.
const certainty = (kind) => el("span", { class: `certainty ${kind.replace(" ", "-")}` }, el("span", { "aria-hidden": "true" }, page.certainties[kind], " "), kind);

// The first thing that an answer says. `code` is as the commands exit.
function banner(code, headline, ...more) {
  const sign = el("span", { class: "sign", "aria-hidden": "true" }, { 0: "\u2713", 1: "\u2715", 3: "?", info: "i", warn: "!" }[code]);
  return el("div", { class: `verdict headline exit-${code}` }, sign, el("div", {}, el("h2", {}, headline), more));
}

// Its content is made when it is first opened, and may be a promise.
function folded(summary, content, open = false) {
  const node = el("details", { open }, el("summary", {}, summary));
  if (open) node.append(el("div", {}, content()));
  else node.addEventListener("toggle", async () => node.append(el("div", {}, await content())), { once: true });
  return node;
}

// Fills `list` with the first entries, and gives a button that adds the rest.
function fewAtFirst(list, items, draw, most = AT_FIRST) {
  const rest = items.length > most + 1 ? items.slice(most) : [];
  list.append(...items.slice(0, items.length - rest.length).map(draw));
  const showRest = ({ target }) => {
    const added = rest.map(draw);
    list.append(...added);
    added[0].tabIndex = -1;
    added[0].focus({ preventScroll: true });
    target.remove();
  };
  return [list, rest.length > 0 && el("button", { class: "more", type: "button", onclick: showRest }, `Show ${rest.length.toLocaleString("en")} more`)];
}

// Where the clipboard is closed to the page, `shown` is selected instead.
function copyButton(text, shown, label = "Copy") {
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      shown.hidden = false;
      getSelection().selectAllChildren(shown);
      target.textContent = "Selected";
    }
  };
  return el("button", { type: "button", onclick: copy, onblur: ({ target }) => (target.textContent = label) }, label);
}

function command(text) {
  const shown = el("pre", {}, text.split(" ").map((word, at) => [at > 0 && " ", el("span", {}, word)]));
  return el("div", { class: "command" }, shown, copyButton(text, shown));
}

function select(name, label, choices, chosen) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("label", {}, label, el("select", { name }, options));
}
