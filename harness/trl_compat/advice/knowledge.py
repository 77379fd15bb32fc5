"""Today's declarations of the bugs, and what measured results say of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import msgspec
from packaging.version import InvalidVersion, Version

from trl_compat.advice.given_versions import GivenVersions
from trl_compat.advice.survey import RangeStatus, Survey, survey
from trl_compat.kit.needs import Need, Option, Package, Versions, Without
from trl_compat.model import trainers
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE
from trl_compat.model.trainers import TRAINERS
from trl_compat.releases.catalogue import Catalogue
from trl_compat.releases.requirements import Requirements
from trl_compat.results.record import CaseInfo, Result, Results
from trl_compat.results.verdict import fixed_in


@dataclass(frozen=True)
class Bug:
    id: str
    info: CaseInfo
    strikes: Ranges
    #: Where its fix applies. Nowhere, if it has none.
    fixed_in: Ranges
    needs: Sequence[Need]
    #: The parameters of its repro that make the trigger.
    control: Collection[str] = ()
    #: Whether its repro has no trigger to remove.
    needs_no_trigger: bool = False

    def trainers(self, chosen: Sequence[str]) -> list[str]:
        """Those of the chosen trainers, or of all, that it concerns."""
        own = (self.info.trainer, *self.info.also) if self.info.trainer else trainers.NAMES
        return [name for name in own if not chosen or name in chosen]

    def spares(self, device: str) -> bool:
        """Whether a job on this device is not concerned. With no device given, none is spared."""
        return bool(device) and device not in self.info.strikes_on

    @property
    def needed_versions(self) -> list[Ranges]:
        return [Ranges(need.ranges) for need in self.needs if isinstance(need, Versions)]

    @property
    def needed_packages(self) -> list[str]:
        return [need.name for need in self.needs if isinstance(need, Package)]

    @property
    def needed_options(self) -> tuple[str, ...]:
        return tuple(need.name for need in self.needs if isinstance(need, Option))

    @property
    def cured_by_installing(self) -> list[str]:
        return [need.name for need in self.needs if isinstance(need, Without)]


class Knowledge:
    def __init__(
        self,
        results: Results,
        declared: Mapping[str, CaseInfo],
        needs: Mapping[str, Sequence[Need]],
        catalogue: Catalogue,
        requirements: Requirements | None = None,
        controls: Mapping[str, Collection[str] | None] = {},
    ) -> None:
        """`declared` outranks the declarations that `results` were measured with."""
        self.results = msgspec.structs.replace(results, cases=results.cases | dict(declared))
        self.catalogue = catalogue
        self.requirements = requirements or Requirements()
        self.bugs = {
            id: Bug(
                id,
                case,
                Ranges(case.strikes),
                fixed_in(case),
                needs.get(id, ()),
                controls.get(id) or (),
                id in controls and controls[id] is None,
            )
            for id, case in declared.items()
            if case.kind == "repro"
        }
        bounded = {name for bug in self.bugs.values() for name in bug.strikes.packages}
        #: The packages that an answer can depend on.
        self.packages = (*CORE, *sorted(bounded - set(CORE)))
        #: The results on some stacks.
        self.runs_on: Callable[[Collection[str]], Iterable[Result]] = lambda stacks: (
            run for run in results.results if run.stack in stacks
        )
        self.candidates = cache(self._candidates)
        self.lacking_option = cache(self._lacking_option)
        self._ran: dict[str, list[Version]] = {}
        self._trained: dict[frozenset[str], dict[str, set[str]]] = {}

    @cached_property
    def survey(self) -> Survey:
        return survey(self.results, {id: bug.needed_options for id, bug in self.bugs.items()})

    @cached_property
    def measured(self) -> dict[str, dict[str, str]]:
        """The lock of each stack that has only released packages and a measured result."""
        return {
            id: info.stack.packages
            for id, info in self.results.stacks.items()
            if info.stack
            and not info.stack.sources.keys() & set(self.packages)
            and self.survey.stacks[id].measured
        }

    @property
    def verification(self) -> dict[str, RangeStatus]:
        return self.survey.bugs

    def contracts_blocked_by(self, bug: str) -> set[str]:
        """The contracts that a bug was seen to block, without their trainer's name."""
        return set(self.survey.blocked.get(bug, ()))

    def _lacking_option(self, id: str) -> set[Version | None]:
        """The releases of trl in which an option of this bug's repro was seen to be missing."""
        if id not in self.survey.options or self.bugs[id].info.also:
            return set()
        lacked, had = (
            {release_of(self.measured[stack]["trl"]) for stack in stacks if stack in self.measured}
            for stacks in self.survey.options[id]
        )
        return lacked - had

    def ran(self, name: str) -> list[Version]:
        """The releases of a package that were measured, oldest first."""
        if name not in self._ran:
            texts = {lock[name] for lock in self.measured.values() if name in lock}
            self._ran[name] = sorted(filter(None, map(release_of, texts)))
        return self._ran[name]

    def trained(self, modes: Collection[str]) -> dict[str, set[str]]:
        """For each measured stack, the trainers that trained in all the modes, in any variant."""
        if (key := frozenset(modes)) not in self._trained:
            self._trained[key] = {
                id: {
                    name
                    for name, passed in self.survey.stacks[id].trained_in.items()
                    if key.issubset(passed) and "transformers" in lock
                }
                for id, lock in self.measured.items()
            }
        return self._trained[key]

    def ran_all_contracts(self, stack: str) -> bool:
        """Whether most contracts ran on the stack. Some may be newer than the run."""
        return self.survey.stacks[stack].ran_contracts

    @property
    def usual_trainers(self) -> list[str]:
        """Those that an answer is about if none is named. The rare ones ran on few stacks."""
        return [name for name in trainers.COMMON if f"{name}-trains" in self.results.cases]

    def trainers_of(self, names: Sequence[str], trl: str) -> list[str]:
        """Those of the trainers, or of the usual ones, that this trl has."""
        usual = self.usual_trainers
        chosen = (name for name in names or usual if name in usual or TRAINERS[name].rare)
        return [name for name in chosen if TRAINERS[name].releases.hold({"trl": trl})]

    def _candidates(self, name: str) -> list[str]:
        """The releases that may be advised: not yanked, and within the measured span."""
        ran = self.ran(name)
        releases = self.catalogue.releases(name) if ran else []
        texts = (release.version for release in releases if not release.yanked)
        return [text for text in texts if (one := release_of(text)) and ran[0] <= one <= ran[-1]]

    def doubt(self, name: str, given: GivenVersions) -> str:
        """Why declared ranges cannot be trusted for this package's version, or nothing."""
        if name in given.from_source:
            return f"{name} is installed from git, a path or a URL"
        if name not in given.versions:
            return "" if given.complete else f"{name} is not pinned to one version"
        text, ran = given.versions[name], self.ran(name)
        if (version := release_of(text)) is None:
            return f"{name} {text} is not a final release"
        if not ran:
            return f"no release of {name} was measured"
        if version > ran[-1]:
            return f"{name} {text} is newer than any that was measured ({ran[-1]})"
        if version < ran[0]:
            return f"{name} {text} is older than any that was measured ({ran[0]})"
        if name in self.catalogue.names and version not in ran:
            return "" if self.catalogue.find(name, text) else f"{name} {text} is no known release"
        return ""

    def contradictions(self) -> Iterator[tuple[dict[str, str], str]]:
        """Pins that were measured not to resolve together, and what to say of them."""
        for id, info in self.results.stacks.items():
            plan, reason = info.plan, self.survey.stacks[id].unresolvable
            if reason is not None:
                # A profile's held pin counts only if the resolver's reason names it.
                involved = [*plan.pins, *(pin for pin in plan.held if pin.split("==")[0] in reason)]
                pins = dict(pin.partition("==")[::2] for pin in involved)
                if all(map(release_of, pins.values())):
                    yield pins, f"{plan.label} did not resolve: {reason.rstrip('.')}"

    def stacks_like(self, given: GivenVersions, also: Iterable[str] = ()) -> list[str]:
        """The measured stacks that match the given versions of the core packages and of `also`.

        Empty unless trl, transformers and the packages in `also` are pinned to releases.
        """
        required = {"trl", "transformers", *also}
        compared = {*CORE, *required}
        wanted = {n: release_of(given.versions[n]) for n in compared if n in given.versions}
        if given.from_source & compared or None in wanted.values() or required - wanted.keys():
            return []
        return [
            id
            for id, lock in self.measured.items()
            if all(release_of(lock.get(name, "")) == one for name, one in wanted.items())
        ]


@cache
def release_of(text: str) -> Version | None:
    """`2.3.1+cu121` is a build of a release. `0.13.0.dev0` is not."""
    try:
        version = Version(text)
    except InvalidVersion:
        return None
    return None if version.is_prerelease else Version(version.public)
