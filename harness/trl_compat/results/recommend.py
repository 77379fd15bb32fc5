"""The best of the measured stacks for a trainer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from packaging.version import Version

from trl_compat.model import trainers
from trl_compat.model.modes import DEFAULT
from trl_compat.model.outcomes import FAILED
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE, Stack
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results.record import CaseInfo, Result, Results

#: Contracts passed. With fewer, a stack may look sound only because little was tried on it.
_ENOUGH = 10


def recommended(results: Results, trainer: str) -> str | None:
    """The id of the best measured stack for a trainer, or None if it trained on none."""
    return next(iter(ranked(results, trainer)), None)


def ranked(results: Results, trainer: str, modes: Collection[str] = DEFAULT) -> list[str]:
    """The stacks that anyone can install and on which the trainer was seen to work, best first.

    Those that passed enough contracts come first. Then the order is by the fewest known bugs that
    have no fix, the fewest known bugs, the fewest failures, the most passes and the newest trl.
    Only the results and the bugs of `modes` count.
    """
    cases = {id: case for id, case in results.cases.items() if concerns(case, trainer)}
    ranges = {
        id: Ranges(case.strikes)
        for id, case in cases.items()
        if case.strikes and any(mode in modes for mode in case.strikes_in)
    }
    on_stack: dict[str, list[Result]] = defaultdict(list)
    for result in results.results:
        if result.variant == "stock" and result.mode in modes and result.case in cases:
            on_stack[result.stack].append(result)

    catalogue, ranks, failing = Catalogue.load(), {}, FAILED | {"flaky"}
    for id, runs in on_stack.items():
        stack = results.stacks[id].stack
        passed = {run.case for run in runs if run.outcome == "pass"}
        broken = {run.case for run in runs if run.outcome in failing}
        if stack is None or not _is_installable(stack, catalogue):
            continue
        if broken & set(vital(trainer)) or all(cases[case].trainer != trainer for case in passed):
            continue
        # Where a repro did not run, its declared range decides, or little-tested stacks would win.
        cleared = {run.case for run in runs if run.outcome in ("pass", "unsupported")}
        bugs = {run.case for run in runs if run.outcome == "bug"}
        bugs |= {bug for bug in ranges.keys() - cleared if ranges[bug].hold(stack.packages)}
        ranks[id] = (
            min(_ENOUGH, sum(cases[case].kind == "contract" for case in passed)),
            -sum(not cases[bug].has_fix for bug in bugs),
            -len(bugs),
            -len(broken - bugs),
            len(passed - broken),
            [Version(stack.packages.get(name, "0")) for name in CORE],
            id,
        )
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def concerns(case: CaseInfo, trainer: str) -> bool:
    """A case of no trainer concerns them all."""
    return not case.trainer or trainer in (case.trainer, *case.also)


def vital(trainer: str) -> tuple[str, str]:
    """The contracts without which a trainer is of no use at all."""
    return f"{trainer}-imports", f"{trainer}-trains"


def is_vital(case_id: str) -> bool:
    """These need no optional feature, so the waiver of a bug that blocks one does not cover it."""
    return any(case_id in vital(trainer) for trainer in trainers.NAMES)


def _is_installable(stack: Stack, catalogue: Catalogue) -> bool:
    releases = (catalogue.find(name, stack.packages.get(name, "")) for name in CORE)
    return not stack.sources and not any(release and release.yanked for release in releases)
