// Each release's API: releases/api. A state is present, deprecated, ignored, absent or unknown.

// The member that every entry has, and what stands for a name of which nothing more is recorded.
const [HEAD, OPAQUE] = ["()", "?"];
const apiPackages = () => Object.keys(api.records);
const apiReleases = (name) => api.records[name]?.releases ?? [];
const packageOf = (name) => name.split(/[. :]/)[0];
const works = (state) => api.WORKING.includes(state);
const apiPlace = remembered((name, version) => apiReleases(name).findIndex((one) => releaseOf(version) && releaseOf(one) === releaseOf(version)));
const recorded = (name, version) => apiReleases(name)[apiPlace(name, version)];
const overNewest = (versions) => ({ ...Object.fromEntries(apiPackages().map((name) => [name, apiReleases(name).at(-1)])), ...versions });

// The members of any release, each with its values and the runs of releases that have them.
const membersOf = remembered((entry) => {
  const held = Object.entries(api.records[packageOf(entry)]?.entries[entry] ?? {}).flatMap(([key, names]) => {
    const [, runs, value] = /^(\S*) ?([^]*)$/.exec(key);
    const spans = runs.split(",").map((run) => run.split("-")).map(([first, last = first]) => [Number(first), last === "" ? Infinity : Number(last)]);
    return names.split(" ").map((name) => ({ name, value, spans }));
  });
  return grouped(held, (one) => one.name);
});

// What depends on a package that is missing from `versions`, or is not recorded, is unknown.
const apiOn = (versions) => apiAt(apiPackages().map((name) => apiPlace(name, versions[name])));

const apiAt = remembered((list) => {
  const places = table(apiPackages().map((name, at) => [name, list[at]]).filter(([, place]) => place >= 0));
  const opaque = (state) => [state, OPAQUE, ""];
  const value = (entry, member) => {
    const place = places[packageOf(entry)];
    return membersOf(entry).get(member)?.find(({ spans }) => spans.some(([first, last]) => first <= place && place <= last))?.value;
  };
  const has = (entry, member) => value(entry, member) !== undefined;
  const head = (entry) => (value(entry, HEAD) || OPAQUE).split(" ");
  const bases = (entry) => head(entry).slice(1).map((base) => find(base)[1]);
  const ancestry = (entry, hops = 0) => [entry, ...(hops < api.MOST_HOPS ? bases(entry).flatMap((base) => ancestry(base, hops + 1)) : [])];
  // Absent only if some release has it, since not every name is recorded.
  const lacking = (entry, member) => opaque(membersOf(entry).has(member) || (entry === "trl" && member[0] !== "_") ? "absent" : "unknown");

  // The state, the entry, and for a class's attribute the member of that entry.
  function find(name, hops = 0) {
    const [owner, last] = [beforeLast(name, "."), afterLast(name, ".")];
    if (!(packageOf(name) in places) || hops > api.MOST_HOPS) return opaque("unknown");
    if (!owner) return has(name, HEAD) ? ["present", name, ""] : lacking(name, HEAD);
    if (has(owner, HEAD)) return inModule(owner, last, hops);
    const [state, entry, member] = find(owner, hops);
    if (state !== "present") return opaque(state);
    if (member || entry === OPAQUE) return opaque("unknown");
    return entry.includes(":") ? inClass(entry, last) : inModule(entry, last, hops);
  }

  function inModule(module, name, hops) {
    const source = value(module, name);
    if (source === undefined) return lacking(module, name);
    const entry = `${module}${source ? "." : ":"}${name}`;
    if (source === "" || source === "/") return ["present", has(entry, HEAD) ? entry : OPAQUE, ""];
    const [origin, original] = (source[0] === "." ? module + source : source).split(":");
    const found = find(`${origin}.${original || name}`, hops + 1);
    return found[0] === "unknown" ? opaque("present") : found;
  }

  function inClass(entry, name) {
    const [line, isDataclass] = [ancestry(entry), (one) => head(one)[0] === "dataclass"];
    const found = firstOf(line, (one) => (has(one, `.${name}`) ? ["present", one, `.${name}`] : isDataclass(one) && has(one, name) && opaque("present")));
    if (found || line.some((one) => one === OPAQUE || value(one, ".__getattr__"))) return found ?? opaque("unknown");
    return opaque(line.some((one) => (membersOf(one).has(name) && isDataclass(one)) || membersOf(one).has(`.${name}`)) ? "absent" : "unknown");
  }

  // A signature is its parameters, and the state of any other keyword.
  const unknown = [new Map(), "unknown"];

  function ofMethod(entry, member) {
    const words = (value(entry, member) ?? "").split(" ").filter(Boolean);
    const found = words.filter((word) => word !== "**").map((word) => [word.replace(/^[~!]+/, ""), { state: api.MARKS[word[0]] ?? "present", owner: packageOf(entry) }]);
    return words[0] === "-" ? unknown : [new Map(found), words.includes("**") ? "unknown" : "absent"];
  }

  const ofDefinition = remembered((entry) => {
    if (entry === OPAQUE) return unknown;
    const [kind, rest] = [head(entry)[0], value(entry, "**")];
    let [inherited, others] = [[], rest === undefined ? "absent" : api.MARKS[rest] ?? "unknown"];
    if (kind === "dataclass" || kind === "plain" || rest === "super") {
      inherited = bases(entry).map((base) => ofDefinition(base));
      // The first base with an `__init__` decides.
      if (kind !== "dataclass") inherited = inherited.filter(([own, any]) => own.size || any !== "absent").slice(0, 1);
      others = inherited.find(([, any]) => any !== "absent")?.[1] ?? "absent";
    }
    const found = new Map(inherited.reverse().flatMap(([own]) => [...own]));
    for (const name of [...membersOf(entry).keys()].filter((one) => /^\w+$/.test(one) && has(entry, one))) {
      const [, mark, initial] = /^([^=]*)=?([^]*)$/.exec(value(entry, name));
      const state = api.MARKS[mark] ?? "present";
      // The base's package still reads a field that is declared again.
      found.set(name, { state: state === "ignored" && kind === "dataclass" && found.has(name) ? "deprecated" : state, initial, owner: packageOf(entry) });
    }
    return [found, others];
  });

  const signature = remembered((name) => {
    const [state, entry, member] = find(name);
    const [own, others] = state !== "present" || !value(entry, HEAD) ? unknown : member ? ofMethod(entry, member) : ofDefinition(entry);
    const parameters = new Map([...(api.REFUSED_UNLESS_NAMED[entry + member] ?? []).map((one) => [one, { state: "absent" }]), ...own]);
    return { parameters, get: (one) => parameters.get(one) ?? { state: others } };
  });

  return {
    signature,
    state: (name, parameter) => (parameter ? signature(name).get(parameter).state : find(name)[0]),
    lineage: (name) => (find(name)[0] === "present" ? ancestry(find(name)[1]).filter((one) => one !== OPAQUE) : []),
  };
});

// The name's own package, and those that it inherits from.
function packagesBehind(name, versions) {
  const lineage = [name, beforeLast(name, ".")].map(apiOn(versions).lineage).find((some) => some.length) ?? [];
  return unique([name, ...lineage].map(packageOf)).filter((one) => one in api.records);
}

// Each time that it came or went, as one package moves and the rest stay `beside` it.
function boundariesOf(name, parameter, beside) {
  const versions = overNewest(beside);
  return packagesBehind(name, versions).flatMap((owner) => {
    const told = apiReleases(owner).map((release) => [release, apiOn({ ...versions, [owner]: release }).state(name, parameter)]).filter(([, state]) => state !== "unknown");
    return told.flatMap(([release, state], at) =>
      (at && works(told[at - 1][1]) !== works(state) ? { owner, kind: works(state) ? "came" : "went", release, previous: told[at - 1][0] } : []));
  });
}

// Why these versions lack it: the release that it went in, or else the one that it comes in.
function boundaryOf(given, name, parameter) {
  const versions = overNewest(given);
  if (works(apiOn(versions).state(name, parameter))) return undefined;
  return firstOf(["went", "came"], (kind) => firstOf(packagesBehind(name, versions), (owner) => {
    const [place, releases] = [apiPlace(owner, versions[owner]), apiReleases(owner)];
    const away = place < 0 ? [] : kind === "went" ? releases.slice(0, place + 1).reverse() : releases.slice(place);
    const at = away.findIndex((release) => works(apiOn({ ...versions, [owner]: release }).state(name, parameter)));
    return at > 0 && (kind === "went" ? { owner, kind, release: away[at - 1], previous: away[at] } : { owner, kind, release: away[at], previous: away[at - 1] });
  }));
}

// The dotted names of what a traceback calls `short`. With `versions`, those that import there.
function namesFor(short, versions) {
  const homes = Object.entries(api.records).flatMap(([owner, { entries }]) => Object.keys(entries).filter((entry) => {
    const held = /[: ]/.test(entry) ? null : membersOf(entry).get(short);
    return held && (entry === owner || `${entry}:${short}` in entries || held.some((one) => one.value[0] === "."));
  }));
  const names = homes.map((module) => `${module}.${short}`).filter((name) => !versions || apiOn(versions).state(name) === "present");
  return sortedBy(names.sort(), (name) => [name.split(".").length]);
}

const shortName = (name) => name.split(/[.:]/).at(-1);

// A sentence on what to write on these versions, or nothing if none is known.
function replacementOf(given, name, parameter) {
  const versions = overNewest(given);
  const stack = apiOn(versions);
  const importOf = (short, within = "") => namesFor(short, versions).filter((home) => home.startsWith(within)).slice(0, 1).map((home) => `Write \`from ${beforeLast(home, ".")} import ${short}\`.`).join("");
  const rowsFor = (one) => (one.endsWith(".from_pretrained")
    ? api.replacements.filter((row) => row.owner === one)
    : unique([one, ...stack.lineage(one)].map(shortName)).flatMap((owner) => api.replacements.filter((row) => shortName(row.owner) === owner)));

  function ofParameter(owner, old) {
    const [rows, takes] = [rowsFor(owner), (one, word) => works(stack.state(one, word))];
    const said = rows.find((row) => row.old === old && (!row.new || takes(owner, row.new)))?.text ??
      firstOf(rows, (row) => row.new === old && !row.advice && takes(owner, row.old) && `Write ${row.old}.`);
    const [, stem, kind] = /^(trl\..*)(Trainer|Config)$/.exec(owner) ?? [];
    if (said || !kind) return said ?? "";
    if (kind === "Config") return takes(`${stem}Trainer`, old) ? `Give it to ${shortName(stem)}Trainer, and not to the config.` : "";
    const config = `${stem}Config`;
    if (stack.state(config, old) === "present") return `Give it to ${shortName(config)}, and not to the trainer.`;
    return firstOf(rowsFor(config).filter((row) => row.old === old), (row) =>
      (takes(config, row.new || old) ? (row.advice ? row.text : `Give it to ${shortName(config)} as ${row.new || old}.`) : !row.new && row.text)) ?? "";
  }

  if (parameter) return ofParameter(name, parameter);
  const [short, owner] = [shortName(name), beforeLast(name, ".")];
  const classes = stack.lineage(owner).filter((one) => one.includes(":")).map(shortName);
  const rows = api.replacements.filter((row) => {
    const home = shortName(beforeLast(row.old, "."));
    return !row.owner && ((shortName(row.old) === short && (classes.includes(home) || !/[A-Z]/.test(home))) || name.startsWith(`${row.old}.`));
  });
  return firstOf(rows, (row) => (!row.new || works(stack.state(row.new)) ? row.text : !classes.length && importOf(shortName(row.new)))) ??
    (classes.length ? ofParameter(owner, short) : importOf(short, /^[a-z]+$/.test(short) ? `${packageOf(name)}.` : ""));
}

// What a move removes, and which defaults it changes. An inherited change is given once.
function apiChanges(old, now) {
  const [before, after, found] = [apiOn(old), apiOn(now), new Map()];
  const differ = (a, b) => a && b && a !== b && !api.sameDefaults.some((some) => some.includes(a) && some.includes(b));
  for (const top of apiPackages().reverse().filter((one) => recorded(one, old[one]) && now[one])) {
    const names = [...membersOf(top).keys()].filter((one) => one !== HEAD).map((one) => `${top}.${one}`).filter((name) => before.state(name) === "present");
    for (const name of sortedBy(names.sort(), (one) => [before.lineage(one).length])) {
      if (after.state(name) === "absent") found.set(name, { kind: "removed", name, parameter: "" });
      for (const [parameter, was] of before.signature(name).parameters) {
        const is = after.signature(name).get(parameter);
        const change = works(was.state) && api.BROKEN.includes(is.state) ? { kind: "removed", parameter, owner: was.owner }
          : was.state === "present" && is.state === "present" && differ(was.initial, is.initial) &&
            { kind: "default", parameter, owner: top === was.owner ? top : is.owner, old: was.initial, new: is.initial };
        const keys = change ? before.lineage(name).map((base) => JSON.stringify([base, change])) : [];
        if (change && !keys.some((key) => found.has(key))) found.set(keys[0], { ...change, name });
      }
    }
  }
  return sortedBy([...found.values()], (one) => [apiPackages().indexOf(packageOf(one.name))]);
}
