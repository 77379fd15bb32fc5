// What releases require of each other: advice/installing.py, fitting.py and spans.py.

const releasesOf = (name) => known.catalogue[name] ?? [];
const placesOf = remembered((name) => new Map(releasesOf(name).map(({ version }, place) => [releaseOf(version), place])));
const findRelease = (name, version) => releasesOf(name)[placesOf(name).get(releaseOf(version))];

// What a release requires on this Python, with these extras, which are joined by commas.
const demandsOf = remembered((by, version, python, extras) => {
  const place = placesOf(by).get(releaseOf(version));
  const applies = ({ places, extra, notOn }) => (!extra || extras.split(",").includes(extra)) && places.includes(place) && !notOn.includes(python);
  return uniqueBy((known.requires[by] ?? []).filter(applies), (one) => one.on + one.bounds).map(({ on, bounds, extra }) =>
    ({ by, version, on, bounds, extra, text: `${by} ${version} requires ${on}${bounds}` }));
});
const extrasOf = (given, name) => `${given.pins[name]?.extras ?? ""}`;

function conflictsOn(given, python) {
  const { versions } = given;
  const pinned = Object.keys(known.catalogue).filter((name) => !given.sources.includes(name) && findRelease(name, versions[name]));
  const newest = Math.max(...pinned.map((name) => Date.parse(findRelease(name, versions[name]).day)));
  const own = (name, version) => demandsOf(name, version, python, extrasOf(given, name));
  const demands = grouped([
    ...Object.values(given.pins).filter((pin) => !pin.version).map(({ name, bounds }) => ({ by: name, on: name, bounds, text: `you pin ${name}${bounds}` })),
    // Each build of torch has CUDA libraries of its own.
    ...pinned.flatMap((name) => own(name, versions[name]).filter((one) => one.on in known.catalogue || !versions[name].includes("+"))),
  ], (one) => one.on);
  const ofPython = (name, release) => release.notOn[python] && {
    problem: `${name} ${release.version} ${release.notOn[python]}, and ${given.python ? "Python is" : "no Python suits these pins better than"} ${python}`,
    packages: [name], ofPython: true,
  };
  const unmet = (one) => !meets(versions[one.on], one.bounds) &&
    { problem: `${one.text}, and ${one.on} is ${versions[one.on]}`, packages: [one.on, one.by], wanted: one.on + one.bounds };

  function obstacle(name, release) {
    return ofPython(name, release) || firstOf(own(name, release.version).filter((one) => one.bounds), (one) => unmet(one) ||
      firstOf(demands.get(one.on) ?? [], (other) => !overlap(one.bounds, other.bounds) && { problem: `${one.text}, and ${other.text}` }));
  }

  function ofUnpinned(name, some) {
    const clash = firstOf(pairsIn(some), ([one, other]) => !overlap(one.bounds, other.bounds) && { problem: `${other.text}, and ${one.text}`, packages: [one.by, other.by] });
    const bounded = some.filter((one) => one.bounds);
    const allowed = releasesOf(name).filter((release) => bounded.every((one) => meets(release.version, one.bounds)));
    // A release close to the pins' date usually fits, which ends the search.
    const closest = sortedBy(allowed, (release) => [Math.abs(Date.parse(release.day) - newest) || 0]);
    if (clash || !allowed.length || !closest.every((release) => obstacle(name, release))) return clash;
    const oldest = obstacle(name, allowed[0]);
    const why = (bounded.length ? bounded : some).map((one) => one.text).join(" and ");
    return { ...oldest, problem: `${why}, and no such release fits the rest: ${oldest.problem}`, packages: [] };
  }

  return [
    ...pinned.map((name) => ofPython(name, findRelease(name, versions[name]))),
    ...[...demands].flatMap(([name, some]) => (name in versions ? some.map(unmet) : !given.sources.includes(name) && ofUnpinned(name, some))),
  ].filter(Boolean);
}

// Where the pins state no Python, they conflict only if they do so on every Python.
function conflictsOf(given) {
  const found = [];
  for (const python of given.python ? [given.python] : known.pythons) {
    found.push(conflictsOn(given, python));
    if (!found.at(-1).length) break;
  }
  return sortedBy(found, (some) => [some.length, some.filter((one) => one.ofPython).length])[0];
}

function unmetByTrainer({ versions }) {
  const needs = demandsOf("transformers", versions.transformers ?? "", known.pythons[0], "torch").filter((one) => one.extra && ["torch", "accelerate"].includes(one.on));
  return needs.map(({ on, bounds }) => [on, bounds.split(",")[0]]).filter(([name, floor]) => floor.includes(">") && !meets(versions[name], floor)).map(([name, floor]) =>
    `transformers ${versions.transformers} declares that Trainer needs ${name}${floor}, and ${name} is ${versions[name]}`);
}

// The releases that each range or dev build stands for, and the combinations that can be installed.
function spansOf(given) {
  const asks = remembered((name, version, other) =>
    demandsOf(name, version, given.python || known.pythons[0], extrasOf(given, name)).filter((one) => one.on === other && one.bounds).map((one) => one.bounds).join(","));
  const fits = (name, version, others) => Object.entries(others).every(([other, theirs]) =>
    other === name || (meets(theirs, asks(name, version, other)) && meets(version, asks(other, theirs, name))));
  const pairFits = remembered((name, own, other, theirs) => own.some((one) => theirs.findLast((two) => fits(name, one, { [other]: two }))));

  function sides(name) {
    const own = given.versions[name];
    if (!parseVersion(own ?? "")?.isPre) return null;
    const all = releasesOf(name).map((one) => one.version);
    const before = all.findLast((one) => byVersion(one, own) < 0);
    return before && { releases: [before, all.find((one) => byVersion(one, own) > 0) ?? parseVersion(own).release], bounds: "" };
  }

  function range(name) {
    const bounds = !(name in given.versions) && given.pins[name]?.bounds;
    if (!bounds) return null;
    const exact = table(Object.entries(given.versions).filter(([other, version]) => other in known.catalogue && releaseOf(version)));
    const allowed = releasesOf(name).filter((one) => !one.yanked && inside(one.version, bounds) && !one.notOn[given.python] && fits(name, one.version, exact));
    const releases = allowed.map((one) => one.version).filter((one) => known.candidates[name].includes(one));
    if (!releases.length) return null;
    const newest = known.ran[name].at(-1);
    const [major, minor] = minorOf(newest);
    return { releases, bounds, overreaches: releases.length < allowed.length || [`${newest}.1`, `${major}.${minor + 1}`, `${major + 1}`].some((one) => within(one, bounds)) };
  }

  const of = table(known.packages.map((name) => [name, sides(name) || range(name)]).filter(([, span]) => span));
  const ranged = Object.keys(of).filter((name) => of[name].bounds);
  const newest = {};
  for (const [at, name] of ranged.entries()) {
    const leavesRoom = (one) => ranged.slice(at + 1).every((later) => pairFits(name, [one], later, of[later].releases));
    newest[name] = of[name].releases.findLast((one) => fits(name, one, newest) && leavesRoom(one)) ?? of[name].releases.at(-1);
  }

  // Splits the spans into boxes within which no range and none of the `kinds` changes.
  function boxes(ranges, kinds) {
    let found = [{}];
    for (const [name, { releases }] of Object.entries(of)) {
      const specs = ranges.flat().map((one) => one[name]).filter(Boolean);
      if (!specs.length && !kinds[name]) continue;
      const alike = [...grouped(releases, (one) => `${kinds[name]?.(one)} ${specs.map((spec) => inside(one, spec))}`).values()];
      found = found.flatMap((box) => alike.map((some) => ({ ...box, [name]: some })));
    }
    return found.filter((box) => pairsIn(ranged.filter((name) => box[name])).every(([a, b]) => pairFits(a, box[a], b, box[b])));
  }

  return { of, boxes, hasNewest: (box) => ranged.every((name) => !box[name] || box[name].includes(newest[name])) };
}

// The same combinations in fewer boxes: those that differ in one package only are joined.
function mergedBoxes(boxes) {
  return Object.keys(boxes[0]).reduce((found, name) =>
    [...grouped(found, (box) => JSON.stringify({ ...box, [name]: null })).values()].map((row) =>
      ({ ...row[0], [name]: unique(row.flatMap((box) => box[name])).sort(byVersion) })), boxes);
}
