"""Decides a case's outcome from its attempts, its control and the known bugs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

from trl_compat.kit.cases import Case
from trl_compat.model.evidence import Attempt
from trl_compat.model.modes import SINGLE, never_tried
from trl_compat.worker import variants


@dataclass(frozen=True)
class Conclusion:
    outcome: str
    #: The attempt that shows it.
    attempt: Attempt
    reason: str = ""
    blocked_by: str = ""


@dataclass(frozen=True)
class FixTrial:
    """What is needed to test whether a known bug's fix removes a failure."""

    #: The ids of the bugs that have a fix.
    available: Container[str]
    #: The variant that the case ran in.
    variant: str
    #: Runs the case in a variant, without its trigger if the flag is set.
    run: Callable[[str, bool], Attempt]


def conclude(
    case: Case,
    attempt: Attempt,
    *,
    control: Callable[[], Attempt],
    known: Sequence[Case],
    attempt_of: Callable[[Case], Attempt],
    control_of: Callable[[Case], Attempt] | None = None,
    mode: str = SINGLE,
    packages: Mapping[str, str] | None = None,
    fixes: FixTrial | None = None,
) -> Conclusion:
    """What an attempt at a case means.

    `control` runs the case without its trigger. `attempt_of` and `control_of` run one of the
    `known` repros with and without its own, on the same stack. Each is called only if the answer
    depends on it. A bug is blamed only if its range holds the stack's `packages`, and, where it has
    one of the `fixes`, only if that removes the failure.
    """
    if attempt.status == "passed":
        return Conclusion("pass", attempt, attempt.summary)
    if attempt.status == "skipped":
        return Conclusion("unsupported", attempt, attempt.summary)
    reason, is_control = attempt.summary, False
    if _shows(case, attempt):
        without = None if case.control is None else control()
        if without is None or without.status == "passed":
            return Conclusion("bug", attempt, reason)
        attempt, reason, is_control = without, f"Its control fails too. {without.summary}", True

    def is_declared(bug: Case) -> bool:
        if bug.id == case.id or not bug.concerns(case.trainer):
            return False
        may_strike = mode in bug.strikes_in or never_tried(mode, bug.strikes_in, bug.clear_in)
        return packages is None or (may_strike and bug.strikes.hold(packages))

    def could_be(bug: Case) -> bool:
        if not (_shows(bug, attempt) and is_declared(bug)):
            return False
        # A matching signature is not enough: that bug's own repro must show it too, unless a
        # third bug stops it first.
        if not any(_shows(other, attempt_of(bug)) for other in known):
            return False
        # If it looks the same without its trigger, something else is at work.
        return bug.control is None or control_of is None or not _shows(bug, control_of(bug))

    def removed_by(bugs: Sequence[Case], like: Case) -> bool:
        """Whether these bugs' fixes remove the failure, which matches the signature of `like`."""
        assert fixes is not None
        if fixes.variant == "fixed" or not bugs:  # Their fixes were on, and it failed.
            return False
        variant = functools.reduce(variants.with_fix, (bug.id for bug in bugs), fixes.variant)
        after = fixes.run(variant, is_control)
        if after.status not in ("passed", "raised", "hung", "crashed"):  # It tells nothing.
            return False
        return not (_shows(like, after) and _invariants(after) == _invariants(attempt))

    # A bug that does not run in this mode can still block: a failed import stops the ranks too.
    # It is tried last, since here its repro may fail for another bug's reason.
    suspects = []
    for bug in filter(could_be, sorted(known, key=lambda bug: mode not in bug.modes)):
        if fixes is None or bug.id not in fixes.available or removed_by([bug], bug):
            return Conclusion("blocked", attempt, reason, bug.id)
        suspects.append(bug)
    if fixes is None or not suspects:
        return Conclusion("fail", attempt, reason)

    def needed(bugs: Sequence[Case]) -> Case | None:
        without = ((bug, [other for other in bugs if other is not bug]) for bug in suspects)
        return next((bug for bug, rest in without if not removed_by(rest, bug)), None)

    # Several bugs can fail a case in the same way. Then one is blamed whose fix is needed.
    if len(suspects) > 1 and removed_by(suspects, suspects[0]):
        return Conclusion("blocked", attempt, reason, (needed(suspects) or suspects[0]).id)
    # A bug with another signature can break the same invariant too, as unsynced ranks do.
    fixable = [bug for bug in known if bug.id in fixes.available and is_declared(bug)]
    more = len(fixable) > len(suspects) and _invariants(attempt)
    if more and removed_by(fixable, suspects[0]) and (blamed := needed(fixable)):
        return Conclusion("blocked", attempt, reason, blamed.id)
    return Conclusion("fail", attempt, reason)


def _invariants(attempt: Attempt) -> set[str]:
    return {violation.invariant for violation in attempt.first.violations}


def _shows(case: Case, attempt: Attempt) -> bool:
    if case.signature is None or attempt.status not in ("raised", "hung", "crashed"):
        return False
    ranks = attempt.ranks if attempt.status == "hung" else [attempt.first]
    return any(map(case.signature.matches, ranks))
