// Versions and ranges, as `packaging` and model/ranges.py read them.

const VERSION = /^v?(\d+(?:\.\d+)*)(?:[-_.]?(a|b|rc)[-_.]?(\d*))?(?:[-_.]?post(\d*))?(?:[-_.]?dev(\d*))?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$/i;
const CLAUSE = /^(===|[<>=!~]=|[<>])(.+)$/;

// Null if the text is no version.
const parseVersion = remembered((text) => {
  const [, release, stage, pre, post, dev, local] = VERSION.exec(text) ?? [];
  if (!release) return null;
  const rank = stage ? ["a", "b", "rc"].indexOf(stage.toLowerCase()) : dev != null && post == null ? -1 : 3;
  const suffix = [rank, Number(pre ?? 0), Number(post ?? -1), dev == null ? 1e99 : Number(dev)];
  return { release, numbers: release.split(".").map(Number), suffix, local, isPre: stage != null || dev != null, isPost: post != null };
});

// Compares lists of numbers. A missing one counts as 0.
function inOrder(a, b) {
  for (let at = 0; at < Math.max(a.length, b.length); at++) {
    if (Number(a[at] ?? 0) !== Number(b[at] ?? 0)) return (a[at] ?? 0) - (b[at] ?? 0);
  }
  return 0;
}

function byVersion(one, other) {
  const [a, b] = [parseVersion(one), parseVersion(other)];
  return inOrder(a.numbers, b.numbers) || inOrder(a.suffix, b.suffix);
}

// One spelling for each release: `2.3.0+cu121` is `2.3`. Null for a pre-release.
const releaseOf = remembered((text) => {
  const version = parseVersion(text ?? "");
  if (!version || version.isPre) return null;
  return version.numbers.join(".").replace(/(\.0)+$/, "") + (version.isPost ? `.post${version.suffix[2]}` : "");
});
const minorOf = (text) => (releaseOf(text) ? [...parseVersion(text).numbers, 0].slice(0, 2) : [0, 0]);

function clauseHolds(text, clause) {
  const [, sign, limit] = CLAUSE.exec(clause);
  const [own, other] = [parseVersion(text), parseVersion(limit.replace(/\.\*$/, ""))];
  if (sign === "===" || !other) return text === limit;
  const beginsWith = (numbers) => numbers.every((number, at) => number === (own.numbers[at] ?? 0));
  if (limit.endsWith(".*")) return beginsWith(other.numbers) === (sign === "==");
  const order = byVersion(text, limit);
  const sameBase = inOrder(own.numbers, other.numbers) === 0;
  const equal = order === 0 && (!other.local || other.local === own.local);
  if (sign === "<") return order < 0 && !(sameBase && own.isPre && !other.isPre);
  if (sign === ">") return order > 0 && !(sameBase && own.isPost && !other.isPost);
  if (sign === "~=") return order >= 0 && beginsWith(other.numbers.slice(0, -1));
  return { "==": equal, "!=": !equal, "<=": order <= 0, ">=": order >= 0 }[sign];
}

const within = remembered((version, bounds) => !bounds || bounds.split(",").every((one) => clauseHolds(version, one)));
// A pre-release may count as its release. A version that is missing or unreadable passes.
const meets = (version, bounds) => !parseVersion(version ?? "") || within(version, bounds) || within(parseVersion(version).release, bounds);
const inside = (version, bounds) => Boolean(parseVersion(version ?? "")) && within(parseVersion(version).release, bounds);
const hold = (ranges, versions) => ranges.some((one) => Object.keys(one).every((name) => inside(versions[name], one[name])));
const packagesOf = (ranges) => unique(ranges.flatMap(Object.keys));

// Null if it depends on a package whose release is not known.
function mayHold(ranges, versions) {
  const one = ([name, bounds]) => {
    if (releaseOf(versions[name])) return inside(versions[name], bounds);
    // A development build lies between two releases, and may have the code of either.
    const build = /^(\d+)\.(\d+)\.(\d+)\.?(?:dev|rc|a|b)/.exec(versions[name] ?? "");
    if (!build) return null;
    const [major, minor, patch] = build.slice(1).map(Number);
    const before = patch ? `${major}.${minor}.${patch - 1}` : minor ? `${major}.${minor - 1}.99` : `${major - 1}.999`;
    const after = inside(`${major}.${minor}.${patch}`, bounds);
    return after === inside(before, bounds) ? after : null;
  };
  const first = (answers, order) => order.find((answer, at) => at === 2 || answers.includes(answer));
  return first(ranges.map((bounds) => first(Object.entries(bounds).map(one), [false, null, true])), [true, null, false]);
}

// Whether any version could meet both. If one does, so does a bound or one just above it.
const overlap = remembered((one, other) => {
  const both = `${one},${other}`;
  if (!one || !other || both.includes("===")) return true;
  const edges = both.split(",").map((clause) => CLAUSE.exec(clause)[2].replace(/\.\*$/, "")).filter(parseVersion);
  const above = edges.map(parseVersion).flatMap(({ release, numbers: [major, minor = 0] }) => [`${release}.0.0.1`, `${release}.999`, `${major}.${minor + 1}`]);
  return ["0", ...edges, ...above, "999999"].some((version) => within(version, both));
});
