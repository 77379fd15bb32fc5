// Finds the failures in a log: advice/explain/log.py, frames.py and versions.py.

function frameOf(printed, qualified, code = "") {
  const { INSTALLED, STANDARD, CHECKOUT, SHORTENED, BARE, LIBRARY_FILE } = errorRules;
  const [path, name] = [printed.trim().replace(/\\+/g, "/"), afterLast(qualified, ".") || "<module>"];
  let file = whole(INSTALLED).exec(path)?.[1];
  if (!file && (whole(STANDARD).test(path) || /^(<frozen |<string>)/.test(path) || BARE.includes(path))) return { file: afterLast(path, "/"), name, owner: "python", code: "" };
  const checkout = !file && whole(CHECKOUT).exec(path)?.groups;
  if (checkout && whole(LIBRARY_FILE).test(checkout.rest)) file = [checkout.short, checkout.rest].filter(Boolean).join("/");
  if (!file && whole(SHORTENED).test(path)) file = path;
  // `owner` is the package that holds the file, and nothing for a user's.
  return file ? { file, name, owner: file.split("/")[0].replace(/\.py$/, ""), code: "" } : { file: path, name, owner: "", code };
}

const isAt = ({ file, name }, place) => (place.endsWith("/") ? file.startsWith(place) : name === place || `/${file}`.endsWith(`/${place}`));
// The innermost frame that is not a decorator's, an importer's or the standard library's.
const callerIn = (frames) => frames.findLast(({ owner, name }) => !owner || (owner !== "python" && !errorRules.WRAPPERS.includes(name)));
const errorOf = (type, message, frames = []) => ({ type, message, frames, isCause: true });

function saidBy({ type, message }) {
  const lines = message.split("\n");
  return [type, lines[0].endsWith(":") ? lines.slice(0, 2).join(" ") : lines[0]].filter(Boolean).join(": ");
}

// The last error, and those that it only reports.
const causesOf = ({ chain }) => chain.filter((_, at) => chain.slice(0, at + 1).every((error) => error.isCause));
const framesOf = (failure) => causesOf(failure).flatMap((error) => error.frames);
const lineEndsIn = (text) => text.split("\n").length - 1;

// The part that is searched, around the last traceback, and how many lines come before it.
function excerptOf(text) {
  const last = Math.max(text.lastIndexOf("(most recent call "), text.lastIndexOf('.py", line '));
  if (text.length <= errorRules.WINDOW) return [text, 0];
  const end = last < 0 ? text.length : Math.min(text.length, last + errorRules.WINDOW / 2);
  const start = Math.max(0, end - errorRules.WINDOW);
  return [text.slice(start, end), lineEndsIn(text.slice(0, start))];
}

function cleanedLog(log) {
  const text = log.replace(every(errorRules.COLOUR), "").replace(every(errorRules.BOXED), (_, start, rest) => `${start}${start.endsWith(" in") ? " " : ""}${rest}\n`);
  return straightened(/\\n +File \\?"/.test(text) ? text.replaceAll("\\n", "\n").replaceAll('\\"', '"') : text);
}

// The numbered lines of each process, since ranks write at once.
function linesByRank(text, linesBefore) {
  const [kept, wanted] = [[], new Map()];
  for (const [at, typed] of text.split("\n").entries()) {
    const tag = typed.includes("]:") && errorRules.RANK.exec(typed.slice(0, 200));
    const [rank, line] = tag ? [tag[1], typed.slice(tag.index + tag[0].length)] : ["", typed];
    // A message may go on for some lines.
    const left = line.includes("terminate called") || errorRules.WORTH_READING.test(line) ? 12 : wanted.get(rank);
    if (!left) continue;
    wanted.set(rank, left - 1);
    kept.push({ rank, number: linesBefore + at + 1, line: tag ? line.replace(every(errorRules.RANK), "") : line });
  }
  return [...grouped(kept, (one) => one.rank).values()];
}

function failuresOfProcess(lines) {
  const text = lines.map((one) => one.line).join("\n");
  // `link` is how the next error follows from the last, and `dump` the line on which a dump began.
  let [found, frames, link, dump, index, position] = [[], [], "", 0, 0, 0];

  function endDump() {
    if (dump && frames.length) {
      found.push({ kind: "stack", chain: [errorOf("", `A process stands at ${frames[0].file} in ${frames[0].name}`, frames.reverse())], line: dump });
      frames = [];
    }
    dump = 0;
  }

  function addError(type, after, line) {
    endDump();
    const error = errorOf(type, after.split(/\n\s*\n(?!\s*\(?\d\))|```/)[0].trim(), frames);
    let chain = [error];
    if (link && found.length) {
      const [first, ...rest] = found.pop().chain;
      chain = link === "wrapped" ? [first, ...rest, error] : [error, { ...first, isCause: link === "cause" }, ...rest];
    } else if (!frames.length && found.at(-1)?.kind === "raised") {
      // A launcher's summary, or the reporter's prose, repeats the error without its frames.
      if (!error.message || saidBy(found.at(-1).chain[0]).includes(saidBy(error).slice(0, 60))) return;
    }
    found.push({ kind: "raised", chain, line });
    [frames, link] = [[], /^Caught \w+ in /.test(error.message) || type === "ProcessRaisedException" ? "wrapped" : ""];
  }

  const tokens = [...text.matchAll(every(errorRules.TOKEN))];
  for (const [at, token] of tokens.entries()) {
    index += lineEndsIn(text.slice(position, token.index));
    position = token.index;
    const [is, line, end] = [token.groups, lines[index].number, token.index + token[0].length];
    const after = text.slice(end, Math.min(tokens[at + 1]?.index ?? text.length, end + errorRules.LONGEST_MESSAGE));
    const style = errorRules.FRAME_STYLES.find((name) => is[name]);
    if (is.type) addError(is.type, after, line);
    else if (is.cause || is.context) link = is.cause ? "cause" : "context";
    else if (style || is.cell) frames.push(frameOf(is[style] ?? "<cell>", is[`${style}_in`] ?? "", (/-> +\d+ +(.*)/.exec(after) ?? / {4}(\S.*)/.exec(after))?.[1].slice(0, 200)));
    else {
      endDump();
      [frames, dump] = [[], is.dump ? line : 0];
    }
  }
  endDump();
  const aborted = errorRules.ABORTED.exec(text);
  if (!aborted) return found;
  const line = lines[lineEndsIn(text.slice(0, aborted.index))].number;
  const dumps = found.filter((one) => one.kind === "stack" && one.line > line);
  const error = errorOf("", aborted[0].trim().split(/\s+/).join(" "), dumps.flatMap(framesOf));
  return [...found.filter((one) => !dumps.includes(one)), { kind: "aborted", chain: [error], line }];
}

// Each distinct failure in a cleaned log. A `final` one is the last of its process.
function failuresInLog(text, linesBefore) {
  const { ECHO, ECHO_TYPES, MOST_FAILURES, LONGEST_BARE, TOKEN } = errorRules;
  const found = linesByRank(text, linesBefore).flatMap((lines) => {
    const own = failuresOfProcess(lines).filter(({ chain: [last] }) => !ECHO_TYPES.includes(last.type) && !ECHO.test(saidBy(last)));
    const last = own.findLast((one) => one.kind !== "stack");
    return own.slice(-MOST_FAILURES).map((one) => ({ ...one, final: !last || one === last }));
  });
  if (!found.length && text.length <= LONGEST_BARE && !TOKEN.test(text)) {
    return [{ kind: "raised", chain: [errorOf("", text.trim().replace(/^`+|`+$/g, ""))], line: 1, final: true }];
  }
  const distinct = uniqueBy(sortedBy(found, (one) => [!one.final, one.line]), (one) => JSON.stringify([saidBy(one.chain[0]), framesOf(one)]));
  return sortedBy(distinct.slice(0, MOST_FAILURES), (one) => [one.line]);
}

// From `trl env`, `pip list` and the like. A package given two versions is left out.
function versionsStatedIn(text) {
  const lines = unique(text.match(every(errorRules.STATES)) ?? []).slice(0, errorRules.MOST_LINES).map((line) => line.replace(every(known.pins.DECORATION), "").trim());
  const installed = [...text.matchAll(/Successfully installed ([^\n]{1,20000})/g)].slice(-5).flatMap((found) => installedBy(found[1]));
  const pins = [...lines.flatMap((line) => requirementOf(line) ?? listedIn(line) ?? []), ...installed]
    .filter(({ name, version }) => name in known.catalogue && version?.includes(".") && parseVersion(version));
  return [...grouped(pins, (pin) => pin.name).values()].filter((some) => some.every((pin) => pin.version === some[0].version)).map(([pin]) => pin);
}
