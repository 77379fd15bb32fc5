// Reads pasted versions. It takes the plain forms of pins/formats, and refuses all that it is
// not sure of, since `check` can read more.

const LONGEST_PINS = 512 * 1024;
class Unreadable extends Error {}

function packageName(label) {
  const name = label.toLowerCase().replace(/[-_. ]+/g, "-");
  return known.pins.RENAMED[name] ?? name;
}

// `versions` has the exact pins, and `sources` what comes from git, a path or a URL.
const givenOf = (pins, python = "") => ({
  pins: table(pins.map((pin) => [pin.name, pin])),
  versions: table(pins.filter((pin) => pin.version).map((pin) => [pin.name, pin.version])),
  sources: pins.filter((pin) => pin.url).map((pin) => pin.name),
  python,
});
const exactly = (name, version) => ({ name, version, bounds: `==${version}`, extras: [] });
const pinText = ({ name, extras, bounds, url }) => `${name}${extras.length ? `[${extras}]` : ""}${url ? `@${url}` : bounds}`;
const matters = (name) => name in known.catalogue || known.packages.includes(name);

// One requirement, such as `trl[peft] >= 0.9, < 0.10` or `git+https://host/trl@main`. Else null.
function requirementOf(text) {
  const git = /^(?:-e )?(git\+\S+?\/([\w-]+?)(?:\.git)?(?:@[^\s#]*)?)(?:#egg=([\w-]+).*)?$/.exec(text);
  const [, label, extras = "", rest] = new RegExp(`^(${known.pins.NAME})\\s*(?:\\[([\\w\\s,-]*)\\])?\\s*(.*)$`).exec(text) ?? [];
  const url = git?.[1] ?? /^@\s*([\w+]+:\/\/\S+)$/.exec(rest)?.[1];
  if (!git && !label) return null;
  const name = packageName(git ? git[3] ?? git[2] : label);
  const pin = { name, extras: page.core.includes(name) ? extras.split(/[\s,]+/).filter(Boolean).sort() : [], bounds: "" };
  // conda's packages name the folder that they were built in, which says nothing of their version.
  if (url?.startsWith("file:") && /conda|croot|feedstock/.test(url)) return pin;
  if (url) return { ...pin, url: url.replace(/\/\/[^/]*@/, "//").replace(/\?.*/, "") };
  const clauses = rest ? rest.split(",").map((one) => CLAUSE.exec(one.trim().replace(/^([<>=!~]+)\s+/, "$1"))) : [];
  if (!clauses.every((one) => one && parseVersion(one[2].replace(/\.\*$/, "")))) return null;
  const floorsFirst = clauses.map((one) => one[0]).sort((a, b) => (b[0] === ">") - (a[0] === ">") || (a < b ? -1 : 1));
  const version = clauses.find(([, sign, limit]) => sign.startsWith("==") && !limit.includes("*"))?.[2];
  return { ...pin, bounds: floorsFirst.join(","), version };
}

// A row of `pip list`, or a line of `trl env`. Null if it is neither.
function listedIn(line) {
  const { FIELD, ROW, ABSENT, KNOWN } = known.pins;
  const field = whole(FIELD).exec(line)?.groups;
  if (field && KNOWN.includes(packageName(field.name))) {
    if (whole(ABSENT).test(field.value)) return [];
    if (field.said || /^v?\d/.test(field.value)) return [exactly(packageName(field.name), field.value.split(/[\s(]|[,;]$/)[0])];
  }
  const row = whole(ROW).exec(line);
  return row && [{ ...exactly(packageName(row[1]), row[2]), after: row[3] }];
}

function installedBy(line) {
  const wheels = line.split(/\s+/).map((word) => whole(known.pins.BUILT).exec(word.replace(/[`.,]+$/, "")));
  return wheels.filter((one) => one && parseVersion(one[2])).map((one) => exactly(packageName(one[1]), one[2]));
}

function pinsOfCommand(words) {
  const plain = words.replace(/(^|\s)(-[if]|--(extra-)?index-url|--find-links)[ =]\S+|(^|\s)(-[Uq]+|--(upgrade|quiet|no-cache-dir|user|system|no-build-isolation))(?!\S)/g, "");
  const pins = (plain.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => requirementOf(word.replace(/^["']|["']$/g, "")));
  return pins.includes(null) ? null : pins;
}

// Null unless each version in it has a package's name, and no word puts one in doubt.
function pinsOfSentence(line) {
  const { VERSION: number, KNOWN, SOURCE, QUOTED_BEFORE, DOUBT_BEFORE, DOUBT_AFTER, WORKAROUND } = known.pins;
  if (SOURCE.test(line) || atStart(WORKAROUND).test(line)) return null;
  const isAbout = (line.match(/[a-z][\w-]*/gi) ?? []).map(packageName).some(matters);
  const pins = [];
  for (const { 0: version, index } of line.matchAll(new RegExp(`(?<![\\d.])${number}`, "gi"))) {
    const [, before, label = "", link] = /^(.*?)(?<![\w/.-])([a-z][\w-]*?)( version:? | ?== ?|:? )v?$/i.exec(line.slice(Math.max(0, index - 120), index)) ?? [];
    const [name, after] = [packageName(label), line.slice(index + version.length)];
    if (!KNOWN.includes(name)) {
      if (!/^(cuda|cudnn|driver|ubuntu)$/.test(name) && (isAbout || /\d\.\d+\.\d/.test(version))) return null;
    } else if (QUOTED_BEFORE.test(before) || DOUBT_BEFORE.test(before) || atStart(DOUBT_AFTER).test(after) || /^ (requires|depends on)\b/.test(after)) {
      return null;
    } else {
      // In a sentence, 4.42 is any 4.42.
      const isSeries = !link.includes("==") && /^\d+\.\d+$/.test(version);
      pins.push(requirementOf(`${name}==${version.replace(/\.x/i, ".*")}${isSeries ? ".*" : ""}`));
    }
  }
  return pins.includes(null) ? null : pins;
}

// What one line pins, or null if that is not sure. `context` carries what earlier lines said.
function pinsOfLine(typed, context) {
  const { DECORATION, HEADING, FIELD, PIP_LIST, PROGRESS, KNOWN, NAME } = known.pins;
  const bare = typed.replace(/(^|\s)#.*|\s--hash[= ]\S+/g, "").trim();
  if (/^(- )?(-[rc]|--requirement|--constraint)\b|^@explicit/i.test(bare)) return null;
  const [, removed, wheels] = PIP_LIST.exec(bare) ?? [];
  if (wheels) return removed ? [] : installedBy(wheels);
  const satisfied = new RegExp(`requirement already satisfied: (${NAME}).* \\((\\d[^\\s()]*)\\)$`, "i").exec(bare);
  if (satisfied) return [{ ...exactly(packageName(satisfied[1]), satisfied[2]), mayBeReplaced: true }];
  if (PROGRESS.test(bare) && context.isLog) return [];
  const command = /^(?:[$!%] ?)?(?:uv |python3? -m )?pip3? install (.*)/.exec(bare);
  if (command) return pinsOfCommand(command[1]);
  if (bare.length > 500 || /\b(pip3?|conda|mamba|uv|poetry) (un)?(install|add)\b/.test(bare)) return null;
  if (/^--?[a-z]/.test(bare) && !bare.includes("git+")) return [];

  const line = every(DECORATION)[Symbol.replace](bare.replace(/\.\*/g, ".\0"), "").replaceAll("\0", "*").trim();
  if (!line) return [];
  if (whole(HEADING).test(line)) return (context.inTable = true) && [];
  const [text, marker] = line.split(/\s*;\s*/);
  const pin = requirementOf(text);
  // A marker depends on the reader's machine.
  if (pin && marker) return matters(pin.name) ? null : [];
  if (pin) return pin.bounds || pin.url || matters(pin.name) || !context.hasProse ? [pin] : [];
  const several = line.split(/,?\s+/).map(requirementOf);
  if (several.every((one) => one && (one.bounds || one.url || matters(one.name)))) return several;
  const conda = /^([\w.-]+)=(\d[^=\s]*)(=\w\S*)?$/.exec(line);
  if (conda && (conda[3] || /\d\.\d+\.\d/.test(conda[2]))) return [exactly(packageName(conda[1]), conda[2])];
  if (conda) return [requirementOf(`${conda[1]}==${conda[2].replace(/\.?\*$/, "")}.*`)].filter(Boolean);

  const field = whole(FIELD).exec(line)?.groups;
  const [label, above] = [field?.name.toLowerCase(), context.shown];
  context.shown = label === "name" && field.value;
  if (label === "version" && above) return [exactly(packageName(above), field.value)];
  const listed = listedIn(line);
  const [row] = listed ?? [];
  if (listed && (field || context.inTable || (!row.after && (context.isTable || KNOWN.includes(row.name)) && (context.isTable || /\d\.\d+\.\d/.test(row.version))))) return listed;
  if (field && context.hasFields && !matters(packageName(field.name)) && !/^versions?$/.test(label)) return [];
  return pinsOfSentence(line);
}

// Null for no text. Throws `Unreadable`, with what to tell the reader.
function readPins(pasted) {
  if (pasted.length > LONGEST_PINS) throw new Unreadable("This is too long for a list of versions.");
  const text = straightened(pasted).replace(/[\u00a0\t]/g, " ").replace(/[\u200b\ufeff\r]/g, "");
  if (!text.trim()) return null;
  const format = known.pins.unread.find(([, content]) => content.test(text));
  if (format) throw new Unreadable(`This page cannot read this format (${format[0]}).`);
  const lines = text.split("\n");
  const context = {
    isLog: /successfully installed |requirement already satisfied: /i.test(text),
    isTable: lines.filter((line) => /^\S+ +\d\S*$/.test(line.trim())).length > 1,
    inTable: /^# packages in environment at/m.test(text),
    hasFields: /^Name: |^\W*[\w`]+ version: /im.test(text),
    hasProse: /^[^#]*[a-z]{2} [a-z]{2}|:$/im.test(text),
  };
  const pins = new Map();
  for (let at = 0; at < lines.length; at++) {
    const number = at + 1;
    let line = lines[at];
    while (/\\\s*$/.test(line) && at + 1 < lines.length) line = `${line.replace(/\\\s*$/, "")} ${lines[++at]}`;
    const refuse = (why) => new Unreadable(`Line ${number}, \u201c${brief(line.trim(), 70)}\u201d, ${why}.`);
    const found = pinsOfLine(line, context);
    if (!found) throw refuse(/^\s*-[rc]/.test(line) ? "needs another file" : "does not say for sure which version you have");
    for (const pin of found) {
      const earlier = pins.get(pin.name);
      if (pin.version && !parseVersion(pin.version)) {
        if (matters(pin.name)) throw refuse(`has no valid version of ${pin.name}`);
      } else if (!earlier || earlier.mayBeReplaced) {
        pins.set(pin.name, pin);
      } else if (matters(pin.name)) {
        const both = requirementOf(pinText({ ...pin, extras: unique([...earlier.extras, ...pin.extras]), bounds: unique([earlier.bounds, pin.bounds]).filter(Boolean).join(",") }));
        if (earlier.url !== pin.url || !overlap(earlier.bounds, pin.bounds)) throw refuse(`names a second version of ${pin.name}`);
        pins.set(pin.name, both);
      }
    }
  }
  const python = /^==(\d+\.\d+)/.exec(pins.get("python")?.bounds ?? "")?.[1] ?? "";
  pins.delete("python");
  if (python && !known.pythons.includes(python)) throw new Unreadable(`This page knows nothing of Python ${python}.`);
  if (!page.core.some((name) => pins.has(name))) throw new Unreadable("This names no version of trl, transformers or another training library.");
  return givenOf([...pins.values()], python);
}
