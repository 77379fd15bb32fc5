"""Sorts the known bugs of a stack into those that touch a job and those that do not."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trl_compat.jobs.record import Crash, Rehearsal, Training
from trl_compat.kit.cases import Case
from trl_compat.kit.needs import Option, Package
from trl_compat.model import families
from trl_compat.model.evidence import RankEvidence
from trl_compat.model.modes import never_tried
from trl_compat.model.trainers import TRAINERS


@dataclass(frozen=True)
class KnownBugs:
    #: Silent bugs of the job's trainer, mode and options. A rehearsal need not show them.
    touching: tuple[Case, ...] = ()
    #: Those of other trainers, modes or options, and crashes that the job did not meet.
    others: tuple[Case, ...] = ()
    #: Those that touched it on the old stack only. A change in training may be their cure.
    gone: tuple[Case, ...] = ()


def known_bugs(
    rehearsal: Rehearsal, cases: Sequence[Case], old: Rehearsal | None = None
) -> KnownBugs:
    if not rehearsal.trainings:
        return KnownBugs()
    bugs = [case for case in cases if case.signature and case.strikes.hold(rehearsal.packages)]
    touching = [bug for bug in bugs if any(_touches(bug, one) for one in rehearsal.trainings)]
    before = known_bugs(old, cases).touching if old else ()
    return KnownBugs(
        tuple(touching),
        tuple(bug for bug in bugs if bug not in touching),
        tuple(bug for bug in before if bug not in touching),
    )


def cause_of(crash: Crash, rehearsal: Rehearsal, cases: Iterable[Case]) -> Case | None:
    """The known bug whose range holds the stack, and whose signature the crash has."""
    evidence = RankEvidence(0, crash.chain)
    for case in cases:
        if (
            case.signature
            and case.strikes.hold(rehearsal.packages)
            and (not rehearsal.mode or _may_strike_in(case, rehearsal.mode))
            and case.signature.matches(evidence)
        ):
            return case
    return None


def _touches(bug: Case, training: Training) -> bool:
    stem = training.trainer.removesuffix("Trainer").removesuffix("v2")
    trainer = next((name for name, info in TRAINERS.items() if info.stem == stem), "another")
    options = {need.name for need in bug.needs if isinstance(need, Option)}
    return (
        bug.signature is not None
        and bug.signature.is_silent
        and bug.concerns(trainer)
        and bug.family in (families.DEFAULT, training.model)
        and _may_strike_in(bug, training.mode)
        and (bool(training.quantised) or Package("bitsandbytes") not in bug.needs)
        and options <= set(training.set_by_job)
        and (not bug.only_with or any(_is_on(training.settings.get(one)) for one in bug.only_with))
    )


def _may_strike_in(bug: Case, mode: str) -> bool:
    """A bug of DDP that was never tried under an engine may strike there too."""
    untried = never_tried(mode, bug.strikes_in, bug.clear_in)
    return mode in bug.strikes_in or (untried and "ddp" in bug.strikes_in)


def _is_on(value: object) -> bool:
    """A count of 1, as of steps to accumulate, is off."""
    return value is True or value not in (None, False, 1)
