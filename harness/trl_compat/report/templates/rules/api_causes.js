// A refused name or argument as the cause of an error: advice/explain/refusals.py, api_changes.py.

// Whether the import found a user's file or folder of the library's name, or a broken one.
function isShadowed(message) {
  if (/unknown location|circular import|partially initialized/.test(message)) return true;
  const [, name, printed] = /from '(\w+)[\w.]*' \(([^()]*)\)/.exec(message) ?? [];
  const path = printed?.replaceAll("\\", "/");
  return Boolean(name) && (path.endsWith(`/${name}.py`) || (name === "datasets" && !/-packages\/|\/src\/datasets\//.test(path)));
}

function parserOf(frames) {
  const scripts = frames.map((one) => whole(errorRules.SCRIPT).exec(one.file)?.[1]).filter(Boolean).sort();
  const command = scripts.find((one) => one !== "utils");
  const named = trainersNamed(frames.filter((one) => !one.owner).map((one) => one.file).join(" "));
  return command ? `trl ${command}` : scripts.length && named.length === 1 ? `trl.${page.trainers[named[0]].stem}Config` : "";
}

function refusalsOf(failure) {
  const [error, frames] = [causesOf(failure).at(-1), framesOf(failure)];
  const said = saidBy(error);
  // A lazy import reports the failure of another as a RuntimeError.
  const found = (rule, ...types) => ["", "RuntimeError", ...types].includes(error.type) && errorRules[rule].exec(said)?.groups;
  const refusal = (kind, { owner = "", member, function: called = "" }) => ({ kind, owner, member, called });
  let match;
  if ((match = found("KEYWORD", "TypeError"))) {
    // Before 3.10, Python does not name the class. The line that called it does.
    const built = match.function === "__init__" ? /^(?:[\w.]+ *= *|return )?(?:\w+\.)*([A-Z]\w+)\(/.exec(callerIn(frames)?.code ?? "") : null;
    return [refusal("argument", { ...match, owner: match.owner ?? built?.[1] })];
  }
  if ((match = found("TOO_MANY", "TypeError"))) return [refusal("position", { ...match, member: match.given })];
  if ((match = found("IMPORT", "ImportError") || found("OF_MODULE", "AttributeError") || found("MODULE", "ModuleNotFoundError", "ImportError"))) {
    return isShadowed(said) ? [] : [refusal("import", match)];
  }
  if ((match = found("ATTRIBUTE", "AttributeError"))) return [refusal("attribute", match)];
  if (!(match = found("OPTIONS", "ValueError"))) return [];
  const options = [...match.options.matchAll(match.options.includes("'--") ? /'--([a-z][\w-]*)['=]/g : /'([a-z][\w-]*)['=]/g)];
  return options.slice(0, 20).map((one) => refusal("option", { owner: parserOf(frames), member: one[1].replaceAll("-", "_") }));
}

// `canMove` tells whether a package can move to a release with no new conflict or known bug.
function apiCauses(failure, given, canMove) {
  const { TRAINER, ARGUMENTS, LOAD, MODEL, FIRST_READ, CONFIG_OF } = errorRules;
  const versions = table(apiPackages().map((name) => [name, recorded(name, given[name])]).filter(([, version]) => version));
  const [assumed, source] = [overNewest(versions), callerIn(framesOf(failure))];
  const [stack, matched] = [apiOn(assumed), source ? ["message", "frames"] : ["message"]];
  const changeOf = (name, summary, cures, more) => ({ kind: "api-change", name, summary, cures, matched, caveat: "", ...more });
  const placeIn = (boundaries, wanted) => boundaries.findIndex((one) => JSON.stringify(one) === JSON.stringify(wanted));

  function named(short) {
    const names = short ? unique([...namesFor(short, assumed).slice(0, 1), ...namesFor(short)]).slice(0, 3) : [];
    return names.length || !short.endsWith("TrainingArguments") ? names : [ARGUMENTS];
  }

  // The dotted names that it may be about, each with its parameter.
  function subjects({ kind, owner, member, called }) {
    if (kind === "import") return packageOf(owner) in api.records ? [[`${owner}.${member}`, ""]] : [];
    if (kind === "option") return [[owner || ARGUMENTS, member]];
    if (kind === "attribute") return named(owner).map((name) => [`${name}.${member}`, ""]);
    if (kind !== "argument") return [];
    if (called !== "__init__") return named(owner || called).map((name) => [owner ? `${name}.${called}` : name, member]);
    return whole(MODEL).test(owner) && !named(owner).length ? [[LOAD, member]] : named(owner).map((name) => [name, member]);
  }

  // The changes, in packages of unknown version, that can have given this very error.
  const possible = (name, parameter) => boundariesOf(name, parameter, versions).filter(({ owner, kind, release, previous }) =>
    !(owner in versions) && mayHold([{ [owner]: (kind === "went" ? ">=" : "<") + release }], given) !== false &&
    apiOn({ ...assumed, [owner]: kind === "went" ? release : previous }).state(parameter ? name : beforeLast(name, ".")) !== "absent");

  function boundaryFor(name, parameter) {
    const found = boundaryOf(versions, name, parameter);
    if (found && found.owner in versions) return found;
    const changes = possible(name, parameter);
    return changes.at(placeIn(changes, found));
  }

  // `by` is the library whose code asked for it, or nothing for the user's own.
  function causeOf(name, parameter, boundary, by) {
    const { owner, release, previous } = boundary;
    const went = boundary.kind === "went";
    const what = parameter ? `the argument \`${parameter}\` of ${name.replace(/^[a-z_.\d]+\.(?=[A-Z]\w*(\.|$))/, "")}` : `\`${name}\``;
    const yours = given[owner] ? ` You have ${given[owner]}.` : went ? "" : ` Your ${owner} must be older.`;
    const summary = `${owner} ${release} ${went ? "removed" : "added"} ${what}.${yours}`;
    const more = { matched: given[owner] ? [...matched, "versions"] : matched };
    const all = went ? [] : boundariesOf(name, parameter, versions);
    const end = placeIn(all, boundary) >= 0 && all.slice(placeIn(all, boundary) + 1).find((one) => one.owner === owner);
    const pin = `Pin ${owner}${went ? "<" : ">="}${release}${end ? `,<${end.release}` : ""}.` +
      (canMove(owner, went ? previous : release) ? "" : " Other packages may have to move too: see `trl-compat suggest`.");
    if (by) {
      const move = `Install ${went ? "a newer" : "an older"} ${by}, which fits your ${owner}.`;
      return changeOf(`${by}, ${owner}`, `${summary} ${`${by} ${given[by] ?? ""}`.trim()} uses it.`, [pin, move], { ...more, kind: "packages-do-not-fit" });
    }
    const nearest = { [owner]: went ? release : previous };
    const edits = (went ? [{}, nearest] : parameter ? [nearest] : []).map((one) => replacementOf({ ...one, ...versions }, name, parameter));
    // Two packages may each have a module of one name, such as `commands`.
    const edit = edits.find((one) => one && !/^Write `from \w+ import [a-z]+`\.$/.test(one));
    const earlier = went && possible(name, parameter).find((one) => one.kind === "came");
    return changeOf([name, parameter].filter(Boolean).join("."), summary, (went ? [edit, pin] : [pin, edit]).filter(Boolean),
      { ...more, caveat: earlier ? `${earlier.owner} before ${earlier.release} lacks it too.` : "" });
  }

  function changed(refusal, by) {
    const { kind } = refusal;
    for (const [name, parameter] of subjects(refusal)) {
      const boundary = boundaryFor(name, parameter);
      if (!boundary && works(stack.state(name, parameter))) return null;
      if (!boundary) continue;
      const isPassed = kind === "argument" || kind === "option";
      // A package at odds with itself is half installed, or half imported.
      if (by === boundary.owner && !isPassed) return null;
      // A user's parser may never have had the option, and an attribute may not be set yet.
      const isUnsure = (kind === "option" && !name.includes(" ")) || (kind === "attribute" && !(by in api.records));
      if (isUnsure && boundary.kind === "came" && !(boundary.owner in versions)) return null;
      // The libraries hand a user's options on, as from a file or through `**kwargs`.
      return causeOf(name, parameter, boundary, isPassed && (by === name.split(".")[0] || kind === "option" || name === LOAD) ? "" : by);
    }
    return null;
  }

  // A subclass overrides a method of Trainer without an argument that Trainer now passes.
  function overridden({ kind, owner, member, called }) {
    if (!["argument", "position"].includes(kind) || called === "__init__" || !(owner.includes("Trainer") || source) || named(owner).length) return null;
    const method = `${TRAINER}.${called}`;
    const parameter = kind === "position" ? [...stack.signature(method).parameters.keys()][member - 2] : member;
    const boundary = parameter && works(stack.state(method, parameter)) && boundariesOf(method, parameter).at(-1);
    if (boundary?.kind !== "came") return null;
    const own = [owner, called].filter(Boolean).join(".");
    const scale = parameter === "num_items_in_batch" ? " Check the scale of your loss under gradient accumulation." : "";
    return changeOf(`${method}.${parameter}`,
      `From transformers ${boundary.release}, Trainer passes \`${parameter}\` to ${called}, and ${own} overrides it without that argument.`,
      [`Add \`${parameter}=None\` to ${own}, and pass it on wherever it calls super().${scale}`, `Pin transformers<${boundary.release}.`],
      versions.transformers && { matched: [...matched, "versions"] });
  }

  // A trainer that used to take TrainingArguments reads a field of its own config.
  function ownConfig({ kind, owner, member }) {
    if (!source && owner === FIRST_READ[0] && member === FIRST_READ[1]) {
      return changeOf("trl.DPOTrainer.args", "trl's trainers now take their own configs, and not TrainingArguments.", ["Write the trainer's config, such as DPOConfig(...), in its place."]);
    }
    const config = CONFIG_OF[source?.file];
    if (!config || kind !== "attribute" || !owner.endsWith("TrainingArguments")) return null;
    const [name, trainer] = [`trl.${config}`, config.replace("Config", "Trainer")];
    const isItsField = boundariesOf(name, member).some((one) => one.owner === "trl") || apiOn(overNewest()).signature(name).get(member).owner === "trl";
    const [came] = boundariesOf(name, "");
    if (!isItsField || !came || placeIn(boundariesOf(`trl.${trainer}`, ""), came) === 0) return null;
    return changeOf(`trl.${trainer}.args`, `From trl ${came.release}, ${trainer} takes ${config}, and not ${owner}.`,
      [`Write ${config}(...) in place of ${owner}(...). It takes those arguments too.`]);
  }

  const inTrainer = !source || ["transformers", "trl"].includes(source.owner);
  return refusalsOf(failure).map((one) => changed(one, source?.owner ?? "") || (inTrainer && overridden(one)) || ownConfig(one)).filter(Boolean);
}
