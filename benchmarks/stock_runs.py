"""Resolves stacks and runs contracts on them, stock, with the product's own runner."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence

from rich.console import Console

from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.gate.trials import Trials
from trl_compat.kit.cases import Case
from trl_compat.model.stack import Plan
from trl_compat.report.progress import Progress
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import stopping_on_signals
from trl_compat.runner.work import Options
from trl_compat.stacks.resolve import resolve


def contracts(cases: Sequence[Case], trainers: Collection[str], mode: str) -> list[Case]:
    """The contracts of those trainers, and those of no trainer, that run in the mode."""
    return [
        case
        for case in cases
        if case.signature is None and mode in case.modes and case.trainer in ("", *trainers)
    ]


def differences(old: Plan, new: Plan) -> dict[str, str]:
    """Resolve both plans, and give the two versions of each package on which they differ."""
    uv = Options().uv(Cache(paths.cache_root()))
    first, second = resolve(old, uv).packages, resolve(new, uv).packages
    return {
        name: f"{name} {first.get(name, 'absent')} -> {second.get(name, 'absent')}"
        for name in sorted(first.keys() | second.keys())
        if first.get(name) != second.get(name)
    }


@contextlib.contextmanager
def running(case_set: CaseSet, *, jobs: int, repeats: int) -> Iterator[Trials]:
    """After an interruption each further result is `not-run`. What had finished is kept."""
    options = Options(variants=("stock",), device="cpu", jobs=jobs, repeats=repeats)
    with Progress(Console(stderr=True)) as progress:
        trials = Trials(case_set, options, Cache(paths.cache_root()), progress)
        with stopping_on_signals(trials.stop):
            yield trials
