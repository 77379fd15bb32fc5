"""What a run is asked to do, the order to do it in, and how to split it."""

from __future__ import annotations

import functools
import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from packaging.version import Version

from trl_compat.files.cache import Cache
from trl_compat.kit.cases import Case
from trl_compat.kit.needs import Package
from trl_compat.model.modes import DEFAULT, MODES, Mode
from trl_compat.model.outcomes import UNTOLD
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import Plan, Stack
from trl_compat.profiles.matrix_file import ALONE
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results.record import Device, Results
from trl_compat.runner.case_set import CaseSet
from trl_compat.stacks.uv import Uv
from trl_compat.worker import variants
from trl_compat.worker.process_tree import Limits

#: Core-seconds, for balancing shards: a stack's imports, and a case that was never measured.
_STACK_COST, _CASE_COST = 10.0, 3.0


@dataclass(frozen=True)
class Work:
    plan: Plan
    cases: tuple[Case, ...]
    #: For `--here`: the stack and the Python that are there already.
    present: tuple[Stack, Path] | None = None
    #: For the variant `alone`: by case, the fixes that it is run with, one at a time.
    alone: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The ids of the cases to run before the others, in order.
    first: tuple[str, ...] = ()
    #: If given, just these are run: each a case's id, a mode and a variant.
    only: frozenset[tuple[str, str, str]] | None = None

    @functools.cached_property
    def _variants(self) -> list[str]:
        """Stock comes first, since the others are judged against it."""
        return sorted({variant for _, _, variant in self.only or ()}, reverse=True)

    def in_order(self) -> list[Case]:
        """A case that starts an interpreter of its own is slow, and so is not left to the end."""
        turn = {id: number for number, id in enumerate(self.first)}
        return sorted(self.cases, key=lambda case: (turn.get(case.id, len(turn)), not case.fresh))

    def variants_of(self, case: Case, mode: Mode, wanted: Sequence[str]) -> list[str]:
        if self.only is not None:
            return [name for name in self._variants if (case.id, mode, name) in self.only]
        each = [variants.ONLY + fix for fix in self.alone.get(case.id, ())]
        named = (name for variant in wanted for name in (each if variant == ALONE else [variant]))
        return list(dict.fromkeys(named))


@dataclass(frozen=True)
class Options:
    modes: tuple[Mode, ...] = DEFAULT
    variants: tuple[str, ...] = ("stock", "fixed")
    #: None lets each mode use CUDA if there are GPUs enough.
    device: Device | None = None
    ranks: int = 2
    #: Processes at work at once. A DDP case counts as one a rank.
    jobs: int = 2
    fresh: bool = False
    isolate: bool = False
    #: How often a surprising outcome is run again.
    repeats: int = 2
    limits: Limits = field(default_factory=Limits)
    torch_backend: str = ""
    #: Where there are fewer GPUs than ranks, all the ranks use one GPU.
    share_gpu: bool = False
    #: Install NVIDIA's libraries even on a machine with no GPU.
    keep_cuda: bool = False

    def uv(self, cache: Cache, environment: Mapping[str, str] = {}) -> Uv:
        backend, fresh = self.torch_backend, self.fresh
        return Uv(
            cache, torch_backend=backend, environment=environment, fresh=fresh, prefer_cpu=True
        )

    def may_lack_cuda(self, plan: Plan, case_set: CaseSet) -> bool:
        """Only the bundled cases and the core packages are known not to call those libraries."""
        return not (self.keep_cuda or plan.include or case_set.own)

    def ranks_in(self, mode: Mode) -> int:
        return self.ranks if MODES[mode].distributed else 1

    def gpus_needed(self, mode: Mode, gpus: int) -> int:
        ranks = self.ranks_in(mode)
        return 1 if self.share_gpu and gpus < ranks else ranks

    def device_for(self, mode: Mode, gpus: int, torch: str) -> Device:
        cuda_build = self.torch_backend != "cpu" and "+cpu" not in torch
        usable = cuda_build and gpus >= self.gpus_needed(mode, gpus)
        return self.device or ("cuda" if usable else "cpu")


def further_packages(
    pins: Iterable[str], modes: Iterable[Mode], named: Iterable[Case] = ()
) -> set[str]:
    """The packages that the modes need, and those of the cases that were `named`.

    A case that nobody named gets bitsandbytes only where the user pins it.
    """
    needed = {need.name for case in named for need in case.needs if isinstance(need, Package)}
    pinned = {re.split(r"[^\w.-]", pin)[0] for pin in pins}
    names = {MODES[mode].package for mode in modes} | ({"bitsandbytes"} & (needed | pinned))
    return names - {""}


def joined(plan: Plan, modes: Iterable[Mode], named: Iterable[Case] = ()) -> Plan:
    """The plan, with its `further_packages`."""
    names = further_packages(plan.pins, modes, named) - set(plan.include)
    return msgspec.structs.replace(plan, joined=tuple(sorted(names)))


def at_boundaries(
    around: Callable[[Case], list[Plan]], repros: Sequence[Case], contracts: Sequence[Case]
) -> list[Work]:
    """Each repro on the stacks around its range, with its trainer's contracts beside it."""
    on: dict[Plan, list[Case]] = defaultdict(list)
    for repro in repros:
        for plan in around(repro):
            on[plan].append(repro)
    works = []
    for plan, cases in on.items():
        modes: dict[Case, set[str]] = defaultdict(set)
        for repro in cases:
            # A stack costs three times as much under DDP, so only a bug that needs it gets it.
            needed = [mode for mode in repro.modes if mode in repro.strikes_in][:1]
            modes[repro].update(repro.modes[:1], needed)
            # Outside its range a fix is off, and can do no harm.
            for contract in contracts if repro.strikes.hold(plan.exact) else ():
                if _is_contract_for(repro, contract):
                    modes[contract].update(set(needed) & set(contract.modes))
        works.append(Work(plan, _narrowed(modes)))
    return works


def with_repros_once(
    works: Sequence[Work], repros: Sequence[Case], catalogue: Catalogue
) -> list[Work]:
    """Add each repro to the last stack that is inside its range, going by pins and dates."""
    added: dict[Plan, list[Case]] = defaultdict(list)
    for repro in repros:
        for plan in (work.plan for work in reversed(works)):
            names = repro.strikes.packages
            if repro.strikes.hold({name: _expected(name, plan, catalogue) for name in names}):
                added[plan].append(repro)
                break
    return [replace(w, cases=tuple(dict.fromkeys([*w.cases, *added[w.plan]]))) for w in works]


def _expected(name: str, plan: Plan, catalogue: Catalogue) -> str:
    """The version that is pinned, or else the newest of the plan's date. 0 if there is none."""
    dated = [r.version for r in catalogue.releases(name) if r.uploaded < plan.as_of]
    return plan.exact.get(name) or (dated or ["0"])[-1]


def unpublished(works: Sequence[Work], options: Options, gpus: int, earlier: Results) -> list[Work]:
    """The work without each case and mode that `earlier` answers in every variant."""
    held = {
        (*result.key, result.ranks) for result in earlier.results if result.outcome not in UNTOLD
    }

    def lacking(work: Work, case: Case, mode: Mode) -> bool:
        device = options.device_for(mode, gpus, work.plan.exact.get("torch", ""))
        return mode in case.modes and any(
            (work.plan.id, case.id, mode, device, variant, options.ranks_in(mode)) not in held
            for variant in work.variants_of(case, mode, options.variants)
        )

    left = []
    for work in works:
        modes = {case: {m for m in options.modes if lacking(work, case, m)} for case in work.cases}
        left.append(replace(work, cases=_narrowed(modes)))
    return [work for work in left if work.cases]


def _narrowed(modes: Mapping[Case, Collection[str]]) -> tuple[Case, ...]:
    # Without `sharded`, a repro that is left out of `ddp` would be left out of those modes too.
    return tuple(
        replace(case, sharded=True, not_in=dict.fromkeys(MODES.keys() - wanted, "not needed here"))
        for case, wanted in modes.items()
        if wanted
    )


def with_fixes_alone(work: Work, fix_ranges: Mapping[str, str]) -> Work:
    """Pair each repro's fix with that repro and with the contracts of its trainer."""
    pinned, alone = work.plan.exact, defaultdict[str, tuple[str, ...]](tuple)
    for repro in (case for case in work.cases if fix_ranges.get(case.id)):
        applies = Ranges(fix_ranges[repro.id])
        if applies.hold(pinned) or not applies.packages <= pinned.keys():
            for case in work.cases:
                if case is repro or (case.signature is None and _is_contract_for(repro, case)):
                    alone[case.id] += (repro.id,)
    return replace(work, alone=dict(alone))


def _is_contract_for(repro: Case, contract: Case) -> bool:
    """A bug of no particular trainer uses the contracts of SFT, which every stack has."""
    return contract.trainer == (repro.trainer or "sft")


def by_torch_build(works: Sequence[Work], catalogue: Catalogue) -> list[Work]:
    """Stacks that share a torch build next to each other, so that each build is needed once."""

    def build(work: Work) -> tuple[Version, str]:
        return Version(_expected("torch", work.plan, catalogue)), work.plan.python

    return sorted(works, key=build)


def shard(works: Sequence[Work], index: int, count: int, published: Results) -> list[Work]:
    """The `index`th (from 1) of `count` consecutive stretches of about equal cost.

    Cost comes from the published timings, which are the same wherever this release runs.
    """
    on_stack: dict[tuple[str, str], float] = defaultdict(float)
    for result in published.results:
        on_stack[result.stack, result.case] += result.seconds * result.ranks
    anywhere = defaultdict(list)
    for (_, case_id), seconds in on_stack.items():
        anywhere[case_id].append(seconds)
    typical = {case_id: statistics.fmean(seconds) for case_id, seconds in anywhere.items()}

    def costs(work: Work) -> Iterator[float]:
        stack = work.plan.id
        for case in work.cases:
            own = on_stack.get((stack, case.id), typical.get(case.id, _CASE_COST))
            yield own + _STACK_COST / len(work.cases)

    flat = [cost for work in works for cost in costs(work)]
    total = sum(flat)
    middles = (end - own / 2 for end, own in zip(itertools.accumulate(flat), flat, strict=True))
    mine = (int(middle / total * count) == index - 1 for middle in middles)
    parts = [replace(w, cases=tuple(case for case in w.cases if next(mine))) for w in works]
    return [part for part in parts if part.cases]
