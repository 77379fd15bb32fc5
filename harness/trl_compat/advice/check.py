"""Which known bugs strike a stack, and how sure each answer is. Offline, and runs nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from trl_compat.advice.answer import Answer, Finding, Status
from trl_compat.advice.basis import Basis, bases
from trl_compat.advice.given_versions import GivenVersions
from trl_compat.advice.harm import harm_of, is_common
from trl_compat.advice.installing import conflicts, meets, unmet_by_trainer
from trl_compat.advice.knowledge import Bug, Knowledge, release_of
from trl_compat.advice.spans import Box, Spans, merged
from trl_compat.model.modes import DEFAULT, MODES, SHARDED, never_tried
from trl_compat.model.outcomes import MEASURED, Outcome
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE
from trl_compat.model.trainers import TRAINERS
from trl_compat.results.recommend import concerns, vital
from trl_compat.results.record import Result
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import waiver_for
from trl_compat.worker import variants


def check(
    given: GivenVersions, knowledge: Knowledge, settings: Settings, day: date, device: str = ""
) -> Answer:
    """With a `device`, the bugs that need another are left out."""
    return _Check(given, knowledge, settings, day).answer(device)


def used_modes(settings: Settings) -> tuple[str, ...]:
    return settings.used_modes


def open_modes(case: str, modes: Iterable[str], settings: Settings, day: date) -> tuple[str, ...]:
    """Those of the modes that the team trains in, and has no waiver for."""
    used = (mode for mode in modes if mode in used_modes(settings))
    return tuple(mode for mode in used if not waiver_for(settings.waivers, case, day, mode))


def fix_is_on(bug: Bug, settings: Settings) -> bool:
    return bug.info.has_fix and settings.with_fixes and (settings.numerics or not bug.info.numerics)


#: Whether a range holds, or None and the doubts that leave it open.
_Truth = tuple[bool | None, tuple[str, ...]]
_OPEN_FIRST: tuple[Status, ...] = ("unknown", "waived", "fixed", "clear")
_STRUCK = ("strikes", "cured")
_FIXES = ("", "unverified", "verified")
_WHERE = {True: "takes this stack in", False: "leaves this stack out", None: "may take it in"}


class _Check:
    def __init__(
        self,
        given: GivenVersions,
        knowledge: Knowledge,
        settings: Settings,
        day: date,
        *,
        by_ranges_only: bool = False,
    ) -> None:
        self._given, self._knowledge, self._settings, self._day = given, knowledge, settings, day
        self._doubts: dict[str, str] = {}
        self._matching = [] if by_ranges_only else knowledge.stacks_like(given)
        #: The ranges that reach beyond what was measured, and on which an answer depended.
        self._overreaching: dict[str, None] = {}
        #: Matching stacks that also agree in further packages. Most ranges bound the same few.
        self._matching_in: dict[frozenset[str], set[str]] = {}
        self._runs: dict[str, list[Result]] = defaultdict(list)
        for result in knowledge.runs_on(set(self._matching)) if self._matching else ():
            if result.mode in used_modes(settings):
                self._runs[result.case].append(result)

    def answer(self, device: str) -> Answer:
        given, settings, knowledge = self._given, self._settings, self._knowledge
        bugs = (bug for bug in knowledge.bugs.values() if not bug.spares(device))
        spans = Spans(given, knowledge)
        findings = [
            replace(
                found,
                harm=harm_of(bug, knowledge),
                common=is_common(bug, knowledge, settings.trainers),
            )
            for bug in bugs
            if (found := self._find_within(bug, spans) if spans.of else self._find(bug))
        ]
        # An unpinned package matters where a range depends on it, and trl always does.
        named = [n for n in CORE if n == "trl" or n in given.versions or n in given.from_source]
        failures = list(self._on_these_versions("fail"))
        waived = {
            f.bug.id: f.bug for f in findings if f.status == "waived" and f.label != "unknown"
        }
        stopped = [
            run
            for run in self._on_these_versions("blocked")
            if run.blocked_by in waived
            and not (run.variant == "stock" and fix_is_on(waived[run.blocked_by], settings))
        ]
        broken = conflicts(given, knowledge.catalogue, knowledge.requirements)
        nearest = [] if broken else self._bases()
        doubts = list(filter(None, map(self._doubt, [*named, "transformers"])))
        if wide := [name + spans.of[name].bounds for name in self._overreaching]:
            doubts.append(f"releases outside the measured span also meet {' '.join(wide)}")
        if not broken and not self._matching:
            doubts += unmet_by_trainer(given, knowledge.catalogue, knowledge.requirements)
            doubts += self._contradictions()
        doubts += [self._no_basis(basis) for basis in nearest if not basis.holds]
        return Answer(
            given,
            sorted(findings, key=lambda finding: (finding.rank, finding.bug.id)),
            list(dict.fromkeys(doubts)),
            failures,
            list(self._unusable([*failures, *stopped])),
            [waiver for waiver in settings.waivers if not waiver.holds_on(self._day)],
            broken,
            nearest,
            spans.of,
            settings.used_modes,
        )

    def _bases(self) -> list[Basis]:
        given, knowledge = self._given, self._knowledge
        versions = {
            name: version
            for name, version in given.versions.items()
            if name not in given.from_source and release_of(version)
        }
        if not {"trl", "transformers"} <= versions.keys():
            return []
        trainers = knowledge.trainers_of(self._settings.trainers, versions["trl"])
        return bases(versions, trainers, used_modes(self._settings), knowledge)

    def _no_basis(self, basis: Basis) -> str:
        who, theirs, own = ", ".join(basis.trainers), basis.packages, self._given.versions
        if not theirs:
            return f"no stack was measured on which {who} trained"
        nearest = " ".join(f"{name}=={theirs[name]}" for name in CORE if name in theirs)
        differs = (n for n in basis.too_far if release_of(own[n]) != release_of(theirs[n]))
        far = ", ".join(f"{name} {own[name]} against {theirs[name]}" for name in differs)
        far += ", and its trl and transformers are not of the same time" * basis.apart
        return f"no stack near this one was seen to train {who} ({far}). The nearest is {nearest}"

    def _doubt(self, name: str) -> str:
        if name not in self._doubts:
            self._doubts[name] = self._knowledge.doubt(name, self._given)
        return self._doubts[name]

    def _holds(self, ranges: Ranges) -> _Truth:
        doubts: list[str] = []
        versions = self._given.versions
        for bounds in ranges.specifiers:
            sure = [name for name in bounds if not self._doubt(name)]
            if all(name in versions and meets(versions[name], bounds[name]) for name in sure):
                if len(sure) == len(bounds):
                    return True, ()
                doubts += filter(None, map(self._doubt, bounds))
        return (None, tuple(dict.fromkeys(doubts))) if doubts else (False, ())

    def _find(self, bug: Bug) -> Finding | None:
        """None if the bug is not about anything that the team has or uses."""
        settings = self._settings
        present = [
            self._holds(TRAINERS[name].releases)[0] for name in bug.trainers(settings.trainers)
        ]
        if all(one is False for one in present) or any(map(self._given.lacks, bug.needed_packages)):
            return None
        if {*self._given.versions, *self._given.pins}.intersection(bug.cured_by_installing):
            return None
        used, info = used_modes(settings), bug.info
        shown = self._knowledge.survey.sharded.get(bug.id, {})
        modes = tuple(m for m in used if m in info.strikes_in or shown.get(m) in _STRUCK)
        untried = tuple(
            mode
            for mode in used
            if never_tried(mode, info.strikes_in, info.clear_in)
            and shown.get(mode, "mixed") == "mixed"
        )
        found = self._measured(bug, modes + untried) or self._inferred(bug, modes)
        if untried and (found is None or (found.status, found.label) == ("clear", "inferred")):
            found = self._where_never_tried(bug, untried)
        if found is None or found.status == "clear":
            return found
        left = open_modes(bug.id, found.modes, settings, self._day)
        if not left:
            waiver = waiver_for(settings.waivers, bug.id, self._day, found.modes[0])
            return replace(found, status="waived", waiver=waiver)
        found = replace(found, modes=left)
        return self._with_fix(found) if found.status == "strikes" else found

    def _where_never_tried(self, bug: Bug, modes: tuple[str, ...]) -> Finding | None:
        """Releases outside its range lack the faulty code, in any mode that was ever measured."""
        if any(self._knowledge.trained(modes).values()):
            found = self._inferred(bug, modes)
            if found is None or found.status == "clear":
                return found
        doubt = f"it was never tried in {' or '.join(modes)} mode"
        if any(m in self._knowledge.survey.sharded.get(bug.id, {}) for m in modes):
            doubt = f"in {' or '.join(modes)} mode it strikes only some stacks of its range"
        return Finding(bug, "unknown", "unknown", modes, (doubt,))

    def _find_within(self, bug: Bug, spans: Spans) -> Finding | None:
        """Like `_find`, but what a range or a dev build leaves open is asked of its releases."""
        given, knowledge, whole = self._given, self._knowledge, self._find(bug)
        trainers = [TRAINERS[name].releases for name in bug.trainers(self._settings.trainers)]
        named = {"trl", *bug.strikes.packages, *bug.fixed_in.packages}
        named.update(*(ranges.packages for ranges in bug.needed_versions))
        if whole is None or whole.status == "clear" or named.isdisjoint(spans.of):
            return whole
        if whole.label == "measured":
            return whole

        def kind(name: str) -> Callable[[str], Hashable]:
            lacking = knowledge.lacking_option(bug.id) if name == "trl" else set()
            if spans.of[name].bounds:
                return lambda release: release_of(release) in lacking
            return lambda release: release  # Either side of a dev build may be unmeasured.

        kinds = {name: kind(name) for name in named if name in spans.of}
        parts: list[tuple[Box, Finding | None]] = []
        for box in spans.boxes([bug.strikes, bug.fixed_in, *bug.needed_versions, *trainers], kinds):
            one = replace(
                given,
                versions={**given.versions, **{name: some[-1] for name, some in box.items()}},
                from_source=given.from_source - box.keys(),
            )
            part = _Check(one, knowledge, self._settings, self._day, by_ranges_only=True)
            parts.append((box, part._find(bug)))
        if not parts:
            return whole
        self._overreaching |= {n: None for n in sorted(kinds) if spans.of[n].reaches_unmeasured}
        found = _summed(parts, whole, may_differ=not given.from_source.isdisjoint(kinds))
        if found and found.where and not any(map(spans.has_newest, found.where)):
            return replace(found, spares_newest=True)
        return found

    def _own_runs(self, bug: Bug) -> list[Result]:
        runs, further = self._runs.get(bug.id, []), frozenset(bug.strikes.packages)
        if runs and further not in self._matching_in:
            self._matching_in[further] = set(self._knowledge.stacks_like(self._given, further))
        return [run for run in runs if run.stack in self._matching_in[further]]

    def _measured(self, bug: Bug, modes: Sequence[str]) -> Finding | None:
        stock = [run for run in self._own_runs(bug) if run.variant == "stock"]
        struck = {run.mode for run in stock if run.outcome == "bug"}
        passed = {run.mode for run in stock if run.outcome == "pass"}
        if struck & passed or any(run.outcome == "flaky" for run in stock):
            doubt = "runs on these versions disagree"
            return Finding(bug, "unknown", "unknown", tuple(modes) or DEFAULT, (doubt,))
        if struck:
            where = tuple(m for m in MODES if m in struck or (m in modes and m not in passed))
            return Finding(bug, "strikes", "measured", where)
        # A pass in one mode says nothing of a mode in which the range says that it strikes.
        untried = set(modes) - passed and self._holds(bug.strikes)[0] is not False
        return Finding(bug, "clear", "measured") if passed & set(modes) and not untried else None

    def _inferred(self, bug: Bug, modes: tuple[str, ...]) -> Finding | None:
        needed = [self._holds(ranges) for ranges in bug.needed_versions]
        if not modes or not bug.strikes.alternatives or (False, ()) in needed:
            return None
        if self._lacks_option(bug):
            return None
        holds, doubts = self._holds(bug.strikes)
        verification = self._knowledge.verification[bug.id]
        if not verification.confirmed:
            why = "contradict" if verification.contradicted else "have yet to confirm"
            doubts = (f"measurements {why} the range, which {_WHERE[holds]}",)
        elif holds and bug.info.trainer and self._is_given_and_in_doubt("trl"):
            doubts = (self._doubt("trl"),)  # The trainer's code is trl's, whatever the range says.
        if doubts:
            return Finding(bug, "unknown", "unknown", modes, doubts)
        return Finding(bug, "strikes" if holds else "clear", "inferred", modes if holds else ())

    def _is_given_and_in_doubt(self, name: str) -> bool:
        given = name in self._given.versions or name in self._given.from_source
        return given and bool(self._doubt(name))

    def _lacks_option(self, bug: Bug) -> bool:
        if self._doubt("trl"):
            return False
        return release_of(self._given.versions["trl"]) in self._knowledge.lacking_option(bug.id)

    def _with_fix(self, found: Finding) -> Finding:
        bug = found.bug
        applies, doubts = self._holds(bug.fixed_in)
        runs = [
            run
            for run in self._own_runs(bug)
            if variants.includes(run.variant, bug.id, numerics=bug.info.numerics)
            and run.outcome in MEASURED
        ]
        here = {run.outcome for run in runs}
        # A pass in one mode says nothing of the fix in the other.
        cured = here == {"pass"} and set(found.modes) <= {run.mode for run in runs}
        if applies is False or "bug" in here or set(found.modes) & set(bug.info.stands_down_in):
            return found
        shown = self._knowledge.survey.sharded.get(bug.id, {})
        in_each_mode = all(m not in SHARDED or shown.get(m) == "cured" for m in found.modes)
        if cured or (applies and in_each_mode and self._knowledge.verification[bug.id].verified):
            status: Status = "fixed" if fix_is_on(bug, self._settings) else "strikes"
            # With the fix on, the answer is measured only if that was run too.
            label = "inferred" if status == "fixed" and not cured else found.label
            return replace(found, status=status, label=label, fix="verified")
        if fix_is_on(bug, self._settings):
            doubts = doubts or ("it strikes, and measurements have yet to verify its fix",)
            found = replace(found, status="unknown", label="unknown", doubts=doubts)
        return replace(found, fix="unverified")

    def _on_these_versions(self, outcome: Outcome) -> Iterator[Result]:
        """One result for each of the team's cases and modes in which every run had this outcome."""
        settings, cases = self._settings, self._knowledge.results.cases
        closest = (settings.variant, "fixed", "stock") if settings.with_fixes else ("stock",)
        for id, runs in sorted(self._runs.items()):
            if settings.trainers and not any(concerns(cases[id], t) for t in settings.trainers):
                continue
            for mode in open_modes(id, MODES, settings, self._day):
                ran = [run for run in runs if run.mode == mode and run.outcome != "not-run"]
                groups = ([run for run in ran if run.variant == name] for name in closest)
                nearest = next(filter(None, groups), [])
                if nearest and all(run.outcome == outcome for run in nearest):
                    yield nearest[0]

    def _unusable(self, failures: Sequence[Result]) -> Iterator[str]:
        for name in self._settings.trainers or TRAINERS:
            if self._settings.trainers and self._holds(TRAINERS[name].releases)[0] is False:
                trl = self._given.versions["trl"]
                yield f"trl {trl} has no {name} trainer, which is in {TRAINERS[name].releases}."
            elif failed := [result for result in failures if result.case in vital(name)]:
                case, bug = failed[0].case, failed[0].blocked_by
                how = f"is blocked by {bug}, which a waiver cannot excuse" if bug else "fails"
                yield f"The {name} trainer does not work: {case} {how} (measured)."

    def _contradictions(self) -> Iterator[str]:
        """Messages for given pins that were measured not to resolve together."""
        own = self._given.versions
        for pins, message in () if self._given.complete else self._knowledge.contradictions():
            if all(release_of(pins[name]) == release_of(own.get(name, "")) for name in pins):
                yield message
                return


def _summed(
    parts: Sequence[tuple[Box, Finding | None]], whole: Finding, *, may_differ: bool
) -> Finding | None:
    """One finding for all the boxes. Code from git `may_differ` from the releases around it."""
    found = {one.status: one for _, one in parts if one}
    striking = [(box, one) for box, one in parts if one and one.status == "strikes"]
    doubts = tuple(dict.fromkeys(doubt for _, one in parts if one for doubt in one.doubts))
    if not striking:
        worst = next((s for s in _OPEN_FIRST if s in found), None)
        return replace(found[worst], doubts=doubts) if worst else None
    # The fix is named only if it holds wherever the bug strikes.
    weakest = min((one for _, one in striking), key=lambda one: _FIXES.index(one.fix))
    if len(striking) == len(parts) and not may_differ:
        return weakest
    where = merged([box for box, _ in striking])
    return replace(weakest, status="unknown", label="unknown", doubts=whole.doubts, where=where)
