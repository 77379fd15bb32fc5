"""The smallest change of pins that resolves, and clears the known bugs that can be cleared."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.specifiers import SpecifierSet

from trl_compat.advice.answer import Answer
from trl_compat.advice.basis import neighbourhoods
from trl_compat.advice.check import check, fix_is_on, open_modes, used_modes
from trl_compat.advice.conflicts import ruled_out
from trl_compat.advice.given_versions import GivenVersions, of_pins, of_stack
from trl_compat.advice.harm import is_common, stops_an_ordinary_job
from trl_compat.advice.installing import trainer_needs
from trl_compat.advice.knowledge import Knowledge, release_of
from trl_compat.advice.minimal_change import Resolved, Resolver, named_in, repinned
from trl_compat.advice.release_periods import release_periods, too_old_an_accelerate
from trl_compat.advice.version_search import Chooser, Combination, Cost, Threat
from trl_compat.errors import BadInputError, UnresolvableError, nearest
from trl_compat.model.ranges import base_of
from trl_compat.model.stack import CORE
from trl_compat.model.trainers import TRAINERS
from trl_compat.pins.plan import parse_as_of
from trl_compat.settings.pyproject import Settings
from trl_compat.stacks.solver import Pin

#: Proposals to resolve before giving up. Each conflict rules out many others.
MAX_TRIES = 20
#: Every stack gets these, but a team may not use them.
_OPTIONAL = ("peft", "wandb")
#: The cost of being one release short of the newest. trl's comes before all of transformers'.
_BEHIND = {"trl": 1000, "transformers": 1}


@dataclass(frozen=True)
class Move:
    package: str
    old: str
    new: str
    #: The user's pin, if there was one.
    was: str = ""

    @property
    def is_major(self) -> bool:
        """Whether it takes a training library to another major version."""
        known = self.package in CORE and bool(self.old)
        return known and base_of(self.old).major != base_of(self.new).major


@dataclass(frozen=True)
class Goal:
    #: Go as far as possible with trl and transformers, and not as short a way.
    newest: bool = False
    #: For versions on which the team's code breaks, combinations to avoid. Otherwise none.
    breaking: Callable[[Mapping[str, str]], Sequence[Combination]] = lambda _: ()


@dataclass(frozen=True)
class Proposal:
    resolved: Resolved
    moves: list[Move]
    #: Ready to paste.
    pins: list[str]
    before: Answer
    after: Answer
    #: Why the user's own pins do not resolve, if they do not.
    conflict: str
    tries: int


class Suggestion:
    def __init__(
        self,
        pins: Mapping[str, str],
        keep: Collection[str],
        knowledge: Knowledge,
        settings: Settings,
        resolver: Resolver,
        day: date,
        device: str = "",
        goal: Goal | None = None,
    ) -> None:
        """Resolves the user's `pins` (name to requirement). May raise UnresolvableError."""
        self._pins = {name: Pin.parse(line) for name, line in pins.items()}
        self._lines, self._knowledge, self._settings = pins, knowledge, settings
        self._resolver, self._day, self._device = resolver, day, device
        self._keep = {*keep, *(name for name, pin in self._pins.items() if pin.url)}
        self._conflict, self._goal = "", goal or Goal()
        self._breaking: list[Combination] = []
        self._current = self._baseline()
        for name in keep:
            if name not in self._current.versions and name not in pins:
                offer = nearest(name, self._current.versions)
                raise BadInputError(f"--keep: the stack has no '{name}'. {offer}")

    def with_fixes(self) -> Answer | None:
        """What `check` says of the user's own versions with every fix on, if they resolve."""
        settings = replace(self._settings, with_fixes=True, numerics=True)
        answer = check(self._current, self._knowledge, settings, self._day, self._device)
        return None if self._conflict else answer

    def propose(self, *, same_majors: bool = False) -> Proposal:
        """Raises UnresolvableError if no change that is allowed resolves."""
        current = self._current.versions
        names = dict.fromkeys([*self._knowledge.packages, *sorted(self._keep)])
        options = {name: self._options(name) for name in names if name in current}
        if same_majors:
            options = {name: self._in_its_major(name, costs) for name, costs in options.items()}
        chooser = Chooser(options, list(self._threats()), self._knowledge.measured.values())
        if "accelerate" not in self._keep:
            for combination in too_old_an_accelerate(current, self._knowledge):
                chooser.forbid(combination)
        for combination in [*self._unfit_for_trainer(options), *self._breaking]:
            chooser.forbid(combination)
        # The resolver chooses the other packages, for as long as that lands in no bug's range.
        settled = {*CORE, *self._keep}
        months = list(release_periods(current, self._knowledge.catalogue))
        trainers = self._knowledge.trainers_of(self._settings.trainers, current["trl"])
        modes = used_modes(self._settings)
        chooser.prefer(list(neighbourhoods(options, trainers, modes, self._knowledge)))
        reason, last_resort = self._conflict, None
        for tries in range(1, MAX_TRIES + 1):
            if (chosen := self._best(chooser, months)) is None:
                break
            wanted = {n: v for n, v in chosen.items() if n in settled or v != current[n]}
            try:
                resolved = self._resolver.with_least_change(self._with(wanted), {}, firm=wanted)
                if added := self._for_new_packages(resolved.stack.packages):
                    wanted |= added
                    resolved = self._resolver.with_least_change(self._with(wanted), {}, firm=wanted)
            except UnresolvableError as error:
                reason = str(error)
                if not (excluded := ruled_out(reason, wanted, current)):
                    raise
                for combination in excluded:
                    chooser.forbid(combination)
                continue
            if entered := self._newly_in_range(chosen, resolved) - settled:
                settled |= entered
                continue
            proposal = self._proposal(resolved, wanted, tries)
            if not proposal.after.unusable:
                return proposal
            last_resort = last_resort or proposal
            chooser.forbid({name: [chosen[name]] for name in ("trl", "transformers")})
        if last_resort:
            return last_resort
        if self._breaking and not reason:
            reason = "Your code breaks on all that may be chosen. `check --code` says where."
        raise UnresolvableError(reason)

    def _best(self, chooser: Chooser, months: Sequence[Combination]) -> dict[str, str] | None:
        """The best choice on which the team's code works."""
        while (chosen := chooser.best(months)) and (broken := self._goal.breaking(chosen)):
            self._breaking += broken
            for combination in broken:
                chooser.forbid(combination)
        return chosen

    def _in_its_major(self, name: str, costs: dict[str, Cost]) -> dict[str, Cost]:
        """A package that the user left unpinned may still go back to an earlier major version."""
        own = base_of(self._current.versions[name]).major
        pinned = name in self._pins and any(sign in self._pins[name].line for sign in "<=>")
        majors = range(own if pinned else 0, own + 1)
        within = {one: cost for one, cost in costs.items() if base_of(one).major in majors}
        if name in CORE and not within:
            raise UnresolvableError(f"No release of {name} {own} may be proposed.")
        return within if name in CORE else costs

    def _baseline(self) -> GivenVersions:
        """The user's versions. Conflicting pins are dropped one by one until the rest resolve."""
        lines = dict(self._lines)
        while True:
            try:
                stack = self._resolver.exactly(lines.values()).stack
                break
            except UnresolvableError as error:
                self._conflict = self._conflict or str(error)
                movable = named_in(str(error)) & lines.keys() - self._keep
                if not movable:
                    raise
                del lines[max(sorted(movable), key=lambda n: (*CORE, n).index(n))]
        given_up = {n: pin.version for n, pin in self._pins.items() if n not in lines}
        versions = stack.packages | {name: one for name, one in given_up.items() if one}
        return GivenVersions(versions, frozenset(stack.sources), complete=True)

    def _options(self, name: str) -> dict[str, Cost]:
        own = self._current.versions[name]
        found = {own: Cost()} if name in self._keep or self._may_stay(name) else {}
        if name not in self._keep:
            found = self._moves(name) | found
        if name == "trl":
            has = [t for t, info in TRAINERS.items() if info.releases.hold({name: own})]
            needed = [TRAINERS[trainer].releases for trainer in self._settings.trainers or has]
            found = {v: c for v, c in found.items() if all(r.hold({name: v}) for r in needed)}
            if not found:
                cure = "Drop --keep trl" if name in self._keep else "Choose other trainers"
                trainers = ", ".join(self._settings.trainers or has)
                raise BadInputError(f"No trl that may be proposed has {trainers}. {cure}.")
        if self._goal.newest and name in _BEHIND:
            order = sorted(found, key=base_of, reverse=True)
            found = {v: found[v]._replace(behind=at * _BEHIND[name]) for at, v in enumerate(order)}
        return found or {own: Cost()}

    def _may_stay(self, name: str) -> bool:
        """A release outside the measured span stays only if the user pinned exactly that one."""
        release = self._knowledge.catalogue.find(name, self._current.versions[name])
        pinned = name in self._pins and bool(self._pins[name].version)
        if release and release.yanked:
            return False
        return pinned or name not in CORE or not self._knowledge.doubt(name, self._current)

    def _moves(self, name: str) -> dict[str, Cost]:
        knowledge, own = self._knowledge, base_of(self._current.versions[name])
        releases = {base_of(one.version): one for one in knowledge.catalogue.releases(name)}
        order = sorted({*releases, own})
        minors = sorted({version.release[:2] for version in order})
        cutoff, pin = parse_as_of(self._resolver.as_of), self._pins.get(name)
        found = {}
        for text in knowledge.candidates(name):
            version = base_of(text)
            release = releases[version]
            too_late = cutoff is not None and release.uploaded >= cutoff
            if version == own or too_late or not release.installs_on(self._resolver.python):
                continue
            rewritten = pin is not None and not pin.allows(text)
            found[text] = Cost(
                pins=rewritten,
                unpinned=not rewritten,
                minors=abs(minors.index(version.release[:2]) - minors.index(own.release[:2])),
                never_run=release_of(text) not in knowledge.ran(name),
                releases=abs(order.index(version) - order.index(own)),
                downgrades=version < own,
            )
        return found

    def _unfit_for_trainer(self, options: Mapping[str, Collection[str]]) -> Iterator[Combination]:
        """The resolver does not see these bounds, since transformers keeps them in an extra."""
        having: dict[tuple[str, str], set[str]] = {}
        for version in options.get("transformers", ()):
            for need in trainer_needs(version, self._knowledge.requirements):
                having.setdefault(need, set()).add(version)
        for (name, bounds), versions in having.items():
            if not {name, "transformers"} <= self._keep:
                allowed = SpecifierSet(bounds)
                outside = {one for one in options.get(name, ()) if base_of(one) not in allowed}
                yield {"transformers": versions, name: outside}

    def _threats(self) -> Iterator[Threat]:
        settings = self._settings
        for bug in self._knowledge.bugs.values():
            trls = [TRAINERS[name].releases for name in bug.trainers(settings.trainers)]
            if bug.spares(self._device):
                continue
            shown = self._knowledge.survey.sharded.get(bug.id, {})
            modes = [*bug.info.strikes_in, *(mode for mode in shown if shown[mode] != "clear")]
            if trls and open_modes(bug.id, modes, settings, self._day):
                where = [
                    [bug.strikes],
                    trls,
                    *([ranges] for ranges in bug.needed_versions),
                ]
                facts = (bug, self._knowledge, settings.trainers)
                # A rare bug must not decide how far a team can go. The answer still names it.
                bearable = self._goal.newest and not is_common(*facts)
                stops = stops_an_ordinary_job(*facts)
                off = not set(settings.used_modes).isdisjoint(bug.info.stands_down_in)
                is_on = fix_is_on(bug, settings) and not off
                yield Threat(where, bug.fixed_in, is_on, stops, bearable)

    def _with(self, versions: Mapping[str, str]) -> dict[str, str]:
        """The user's pins with these versions. One that stays is left as it was written."""
        current, pins = self._current.versions, self._pins
        exact = {name for name, pin in pins.items() if pin.version or pin.url}
        new = {n: v for n, v in versions.items() if n not in exact or v != current.get(n)}
        return repinned(self._lines, new)

    def _for_new_packages(self, versions: Mapping[str, str]) -> dict[str, str]:
        """Pins that keep a package which only the move brings in, such as tyro, out of a bug."""
        found: dict[str, str] = {}
        for bug in self._knowledge.bugs.values():
            if not bug.strikes.hold(versions) or versions.keys() & set(bug.cured_by_installing):
                continue
            for name in sorted(bug.strikes.packages - self._current.versions.keys() - self._keep):
                releases = reversed(self._knowledge.candidates(name))
                clear = (one for one in releases if not bug.strikes.hold({**versions, name: one}))
                if newest := next(clear, None):
                    found[name] = newest
        return found

    def _newly_in_range(self, chosen: Mapping[str, str], resolved: Resolved) -> set[str]:
        """The packages of each bug whose range the resolver's own picks entered."""
        ranges = (bug.strikes for bug in self._knowledge.bugs.values())
        entered = [one for one in ranges if one.hold(resolved.stack.packages) > one.hold(chosen)]
        return {name for one in entered for name in one.packages}

    def _proposal(self, resolved: Resolved, wanted: Mapping[str, str], tries: int) -> Proposal:
        old, new = self._current.versions, resolved.stack.packages
        loosened = {Pin.parse(line).name for line in resolved.loosened}
        moves = [
            Move(name, old.get(name, ""), new[name], self._lines.get(name, ""))
            for name in dict.fromkeys([*wanted, *sorted(loosened)])
            if name in new and new[name] != old.get(name)
        ]
        moved = [move.package for move in moves]
        names = dict.fromkeys([*self._knowledge.packages, *moved])
        lines = self._with({name: new[name] for name in names if name in new})
        pins = {name: lines[name] for name in names if name in new}
        # A pin that the user lacks is added where `check` would answer otherwise without it.
        whole = self._summary(pins)
        for name in [n for n in pins if n in _OPTIONAL or n not in CORE]:
            rest = {other: pins[other] for other in pins if other != name}
            idle = name not in moved and name not in self._pins
            if idle and self._summary(rest) == whole:
                pins = rest
        before, after = self._judge(self._current), self._judge(of_stack(resolved.stack))
        return Proposal(resolved, moves, list(pins.values()), before, after, self._conflict, tries)

    def _summary(self, pins: Mapping[str, str]) -> tuple[int, int]:
        answer = self._judge(of_pins(pins.values(), self._resolver.python))
        return answer.exit_code, len(answer.having("unknown"))

    def _judge(self, given: GivenVersions) -> Answer:
        return check(given, self._knowledge, self._settings, self._day, self._device)
