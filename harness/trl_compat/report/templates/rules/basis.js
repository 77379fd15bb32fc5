// The nearest measured stack on which a trainer trained: advice/basis.py.

// The first release of each minor, oldest first.
const minorsOf = remembered((name) => uniqueBy(releasesOf(name), (one) => `${minorOf(one.version)}`));
const positionOf = remembered((name, version) => minorsOf(name).filter((one) => inOrder(minorOf(one.version), minorOf(version)) < 0).length);

function isNear(name, version, measured) {
  const [[own], [other]] = [minorOf(version), minorOf(measured)];
  if ((name === "transformers" && own !== other) || (name === "numpy" && own > other)) return false;
  const steps = positionOf(name, version) - positionOf(name, measured);
  return -known.steps[name][0] <= steps && steps <= known.steps[name][1];
}

function areOfOneTime(versions) {
  const dayOf = (name, later) => Date.parse(minorsOf(name)[positionOf(name, versions[name]) + later]?.day ?? "9999-12-31") / 864e5;
  return dayOf("transformers", 0) - dayOf("trl", 1) <= known.lags[0] && dayOf("trl", 0) - dayOf("transformers", 1) <= known.lags[1];
}

// A basis for each group of trainers that share one. `versions` has trl and transformers.
function basesOf(versions, trainers, modes) {
  const pair = ["trl", "transformers"];
  const trained = (stack, trainer) => modes.every((mode) => stack.trained[mode]?.includes(trainer));
  const judged = known.stacks.filter((stack) => trainers.some((one) => trained(stack, one))).map((stack) => {
    const { lock } = stack;
    const shared = Object.keys(known.steps).filter((name) => name in versions && name in lock);
    const far = shared.filter((name) => !isNear(name, versions[name], lock[name]));
    const apart = !far.length && !pair.every((name) => inOrder(minorOf(versions[name]), minorOf(lock[name])) === 0) && !areOfOneTime(versions);
    const holds = !far.length && !apart;
    const distance = sum(shared, (name) => Math.abs(positionOf(name, versions[name]) - positionOf(name, lock[name])) / sum(known.steps[name]));
    const rank = [!holds, !(holds && stack.thorough), distance, -sum(shared, (name) => versions[name] === lock[name])];
    return { ...stack, tooFar: apart ? pair : far, apart, holds, rank };
  }).sort((a, b) => inOrder(a.rank, b.rank) || (a.id < b.id ? -1 : 1));
  return [...grouped(trainers, (name) => judged.find((stack) => trained(stack, name)))].map(([stack, names]) => ({ ...stack, trainers: names }));
}

function noBasis({ trainers, lock, tooFar, apart }, own) {
  const who = trainers.join(", ");
  if (!lock) return `no stack was measured on which ${who} trained`;
  const nearest = page.core.filter((name) => lock[name]).map((name) => `${name}==${lock[name]}`).join(" ");
  const far = tooFar.filter((name) => releaseOf(own[name]) !== releaseOf(lock[name])).map((name) => `${name} ${own[name]} against ${lock[name]}`).join(", ");
  return `no stack near this one was seen to train ${who} (${far}${apart ? ", and its trl and transformers are not of the same time" : ""}). The nearest is ${nearest}`;
}
