"""The nearest pins that avoid one bug, or that end one conflict. Offline.

Each is tested against the user's other pins, by the requirements that ship with the catalogue.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

from packaging.requirements import Requirement

from trl_compat.advice.answer import Answer
from trl_compat.advice.basis import minor_of
from trl_compat.advice.check import fix_is_on
from trl_compat.advice.fitting import Fitting
from trl_compat.advice.given_versions import GivenVersions
from trl_compat.advice.harm import stops_an_ordinary_job
from trl_compat.advice.installing import RUNNING, Conflict, conflicts, meets, trainer_needs
from trl_compat.advice.knowledge import Bug, Knowledge, release_of
from trl_compat.advice.minimal_change import repinned
from trl_compat.advice.spans import Box, Spans
from trl_compat.model.modes import DEFAULT
from trl_compat.model.ranges import Ranges, base_of
from trl_compat.model.stack import CORE
from trl_compat.model.trainers import TRAINERS
from trl_compat.settings.pyproject import Settings

#: How many other pins a cure may move so that it installs. More is a job for `suggest`.
MAX_COMPANIONS = 3
#: How many releases that pass the quick test get the full one, for each package and direction.
_MAX_FULL_TESTS = 3
#: An open range takes in nearly every bug that there ever was.
_MOST_UNLIKELY = 10

_Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Cure:
    #: The package that cures, then those that must move with it.
    versions: Mapping[str, str]
    #: Bounds for packages that are not catalogued and must move too, such as `fsspec<=2024.5`.
    bounds: Mapping[str, str] = field(default_factory=dict)
    #: The core packages that it takes to another major version.
    majors: tuple[str, ...] = ()

    @property
    def pins(self) -> list[str]:
        exact = [f"{name}=={version}" for name, version in self.versions.items()]
        return exact + [name + bounds for name, bounds in self.bounds.items()]


#: A bug's id, or a conflict's problem, to its cures. The nearest comes first.
Cures = Mapping[str, Sequence[Cure]]


def cures_for(
    answer: Answer, knowledge: Knowledge, settings: Settings, *, everything: bool = True
) -> Cures:
    """Without `everything`, only for the worst of the bugs that spare the newest releases."""
    search = CureSearch(answer.given, knowledge, settings)
    most = sum(not finding.spares_newest for finding in answer.threats) + _MOST_UNLIKELY
    found = {
        finding.bug.id: search.avoiding(finding.bug, finding.where)
        for finding in answer.threats[: None if everything else most]
    }
    return found | {one.problem: search.ending(one) for one in answer.conflicts}


class CureSearch:
    def __init__(self, given: GivenVersions, knowledge: Knowledge, settings: Settings) -> None:
        self._given, self._knowledge, self._settings = given, knowledge, settings
        self._fitting, self._spans = Fitting(given, knowledge), Spans(given, knowledge).of
        self._exact = {name: text for name, text in given.versions.items() if release_of(text)}
        #: Where the user is: the pinned release, or else the newest that a loose pin stands for.
        self._own = self._exact | {name: span.releases[-1] for name, span in self._spans.items()}
        self._ranges = [name for name, span in self._spans.items() if span.bounds]
        self._python = given.python or (RUNNING if given.complete else "")
        if broken := self._conflicts(given):
            # Or each test of pins that conflict anyway would go through every Python.
            self._given = replace(given, python=broken[0].python)
            broken = self._conflicts(self._given)
        self._broken = {one.problem for one in broken}
        bugs = [bug for bug in knowledge.bugs.values() if bug.trainers(settings.trainers)]
        modes = {*DEFAULT, *settings.used_modes}
        #: A cure must not lead into a bug that has no fix, that stops an ordinary job, or that
        #: silently spoils training under the team's engine.
        self._worse = [
            bug
            for bug in bugs
            if not modes.isdisjoint(bug.info.strikes_in)
            if not bug.info.has_fix
            or stops_an_ordinary_job(bug, knowledge, settings.trainers)
            or (bug.info.silent and set(bug.info.strikes_in).isdisjoint(DEFAULT))
            if not fix_is_on(bug, settings) and not bug.strikes.hold(self._own)
        ]
        #: Releases that such a bug names one by one, and that are best avoided on any stack.
        self._bad_releases = {
            (name, spec.removeprefix("=="))
            for bug in self._worse
            for one in bug.strikes.specifiers
            for name, spec in one.items()
            if not bug.info.has_fix and spec.startswith("==")
        }
        #: What stays unless it is moved. To an installer, a dev build is short of its release.
        self._standing = self._exact | {
            name: span.releases[0]
            for name, span in self._spans.items()
            if not span.bounds and name not in given.from_source
        }
        self._companion = cache(self._nearest_companion)
        self._completed = cache(self._with_companions)
        self._conflicts_after = cache(self._problems_after)
        self._around = cache(self._releases_around)

    def avoiding(self, bug: Bug, where: Sequence[Box] = ()) -> list[Cure]:
        """Cures that leave the bug's range and keep the trainers. `where` is as in its finding."""
        struck = self._own | {name: some[-1] for name, some in (where or [{}])[-1].items()}
        if not bug.strikes.hold(struck):
            return []
        trainers = self._settings.trainers or (bug.trainers(()) if bug.info.trainer else ())
        kept = [TRAINERS[name].releases for name in trainers] + bug.needed_versions
        kept = [ranges for ranges in kept if ranges.hold(struck)]

        def cures(moved: Mapping[str, str]) -> bool:
            after = {**struck, **moved}
            return not self._may_hold(bug.strikes, moved) and all(r.hold(after) for r in kept)

        return self._nearest(filter(bug.strikes.packages.__contains__, self._own), cures)

    def ending(self, conflict: Conflict) -> list[Cure]:
        names = (
            *conflict.packages,
            *([Requirement(conflict.wanted).name] if conflict.wanted else ()),
        )

        def cures(moved: Mapping[str, str]) -> bool:
            versions = {n: v for n, v in {**self._exact, **moved}.items() if n in names}
            if not all(self._fitting.fits(n, versions[n], versions) for n in versions):
                return False
            few = self._moved(Cure(moved), only=names)
            return not self._conflicts(replace(few, declared={}, python=conflict.python))

        found = self._nearest([name for name in conflict.packages if name in self._exact], cures)
        found.sort(
            key=lambda one: (
                len(one.majors),
                sum(name in CORE for name in one.versions),
                self._is_downgrade(one),
            )
        )
        # A package that is not catalogued, or is pinned to a range, gets the requirement itself.
        if conflict.wanted and all(names[-1] not in one.versions for one in found):
            as_required = Cure({}, {names[-1]: conflict.wanted.removeprefix(names[-1])})
            if self._given.complete or self._installs(as_required):
                found.insert(0, as_required)
        return found

    def _nearest(
        self, names: Iterable[str], cures: Callable[[Mapping[str, str]], bool]
    ) -> list[Cure]:
        """The nearest cure for each package and direction, in the order of their distance."""

        def hopeful(name: str, releases: Sequence[str]) -> Iterator[Cure]:
            for release in releases:
                cure = self._completed(name, release) if cures({name: release}) else None
                if cure and cures(cure.versions):
                    yield cure

        found = [
            next(filter(self._installs, islice(hopeful(name, releases), _MAX_FULL_TESTS)), None)
            for name in dict.fromkeys(names)
            if name not in self._given.from_source
            for releases in self._around(name)
        ]
        return sorted(filter(None, found), key=self._distance)

    def _releases_around(self, name: str) -> tuple[list[str], list[str]]:
        """The newer and the older releases that may be advised, each nearest first."""
        own, catalogue = base_of(self._own[name]), self._knowledge.catalogue
        releases = [
            text
            for text in self._knowledge.candidates(name)
            if (name, text) not in self._bad_releases
            if not self._python
            or ((one := catalogue.find(name, text)) and one.installs_on(self._python))
        ]
        newer = [text for text in releases if base_of(text) > own]
        # The newest release of a loose pin is itself a move.
        older = [text for text in releases if base_of(text) < own or name in self._spans]
        return newer, [text for text in reversed(older) if base_of(text) <= own]

    def _with_companions(self, name: str, release: str) -> Cure | None:
        """This release, and the least move of other pins that makes it install and train."""
        moved = {name: release}
        bounds: dict[str, str] = {}
        while len(moved) + len(bounds) <= 1 + MAX_COMPANIONS:
            rest = {n: v for n, v in self._standing.items() if n not in moved and n not in bounds}
            clashes = ((by, other) for by in moved for other in self._clashes(by, moved[by], rest))
            by, other = next(clashes, ("", ""))
            if not other:
                other = next((n for n in self._ranges if not self._has_room(n, moved)), "")
            entered = None if other else self._entered(moved)
            if entered:
                others = (n for n in self._knowledge.packages if n in entered.strikes.packages)
                other = next((n for n in others if n in self._own and n not in moved), "")
            if not other:
                majors = tuple(n for n in moved if n in CORE and self._is_other_major(n, moved[n]))
                return None if entered else Cure(moved, bounds, majors)
            if other not in self._knowledge.catalogue.names:
                bounds[other] = self._fitting.requires(by, moved[by])[other]
            elif companion := self._companion(other, tuple(moved.items())):
                moved[other] = companion
            else:
                break
        return None

    def _has_room(self, name: str, moved: Mapping[str, str]) -> bool:
        """Whether some release of a range can be installed beside these."""
        releases = reversed(self._spans[name].releases)
        return name in moved or any(self._fitting.fits(name, one, moved) for one in releases)

    def _nearest_companion(self, name: str, beside: _Pairs) -> str | None:
        moved, (newer, older) = dict(beside), self._around(name)
        after = {**self._own, **moved}
        # The ranges that only this package can still keep the stack out of.
        shunned = [
            one[name]
            for bug in self._worse
            for one in bug.strikes.specifiers
            if name in one
            and all(n == name or (n in moved and meets(after[n], one[n])) for n in one)
        ]
        # To take a second training library back in time is no small change.
        for text in newer if name in CORE else newer + older:
            if not any(meets(text, spec) for spec in shunned) and not any(
                self._clashes(name, text, moved)
            ):
                return text
        return None

    def _clashes(self, name: str, release: str, others: Mapping[str, str]) -> Iterator[str]:
        """As `Fitting.clashes`, but with what Trainer needs of torch and accelerate."""
        yield from self._fitting.clashes(name, release, others)
        versions = {**others, name: release}
        for needed, bounds in trainer_needs(
            versions.get("transformers", ""), self._knowledge.requirements
        ):
            if name in (needed, "transformers") and not meets(versions.get(needed, ""), bounds):
                yield needed if name == "transformers" else "transformers"

    def _entered(self, moved: Mapping[str, str]) -> Bug | None:
        after = {**self._own, **moved}
        inside = (bug for bug in self._worse if bug.strikes.hold(after))
        return next((bug for bug in inside if self._concerns(bug, after)), None)

    def _concerns(self, bug: Bug, versions: Mapping[str, str]) -> bool:
        trainers = bug.trainers(self._settings.trainers)
        return "trl" not in versions or any(TRAINERS[t].releases.hold(versions) for t in trainers)

    def _may_hold(self, ranges: Ranges, moved: Mapping[str, str]) -> bool:
        """Whether some releases that the pins allow after the move are inside the ranges."""

        def may_meet(name: str, spec: str) -> bool:
            if name in self._spans and name not in moved:
                return any(meets(one, spec) for one in self._spans[name].releases)
            if version := moved.get(name, self._exact.get(name)):
                return meets(version, spec)
            return not self._given.lacks(name)

        return any(all(may_meet(*bound) for bound in one.items()) for one in ranges.specifiers)

    def _installs(self, cure: Cure) -> bool:
        """The full test. A conflict that the pins have already, among other packages, may stay."""
        moves = (tuple(cure.versions.items()), tuple(cure.bounds.items()))
        return self._conflicts_after(*moves) <= self._broken

    def _problems_after(self, versions: _Pairs, bounds: _Pairs) -> set[str]:
        after = self._moved(Cure(dict(versions), dict(bounds)))
        return {one.problem for one in self._conflicts(after)}

    def _moved(self, cure: Cure, only: Sequence[str] = ()) -> GivenVersions:
        given, changed = self._given, {*cure.versions, *cure.bounds}
        versions = {n: v for n, v in given.versions.items() if n not in changed}
        pins = repinned(given.pins, cure.versions) | {n: n + b for n, b in cure.bounds.items()}
        return replace(
            given,
            versions={
                n: v for n, v in {**versions, **cure.versions}.items() if n in only or not only
            },
            pins={name: pin for name, pin in pins.items() if name in only or not only},
            declared={n: lines for n, lines in given.declared.items() if n not in changed},
        )

    def _conflicts(self, given: GivenVersions) -> list[Conflict]:
        return conflicts(given, self._knowledge.catalogue, self._knowledge.requirements)

    def _is_downgrade(self, cure: Cure) -> bool:
        return any(base_of(text) < base_of(self._own[n]) for n, text in cure.versions.items())

    def _is_other_major(self, name: str, release: str) -> bool:
        return base_of(release).major != base_of(self._own[name]).major

    def _distance(self, cure: Cure) -> tuple[bool, int, int, bool]:
        """First what the user's ranges allow, then the same major, the fewest minors, upgrades."""
        outside, steps = False, len(cure.pins)
        for name, text in cure.versions.items():
            outside |= name not in self._spans or text not in self._spans[name].releases
            if name in self._knowledge.packages:
                own, new = minor_of(self._own[name]), minor_of(text)
                minors = set(map(minor_of, self._knowledge.candidates(name)))
                # A downgrade counts double: it gives up what the user's code may already use.
                steps += sum((own < one <= new) + 2 * (new < one <= own) for one in minors)
        return outside, len(cure.majors), steps, self._is_downgrade(cure)
