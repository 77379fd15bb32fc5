"""From attempts to an outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trl_compat.kit.cases import Case
from trl_compat.kit.evidence import Attempt


@dataclass(frozen=True)
class Conclusion:
    outcome: str
    #: The attempt that shows it.
    attempt: Attempt
    reason: str = ""
    blocked_by: str = ""


def conclude(
    case: Case,
    attempt: Attempt,
    *,
    control: Callable[[], Attempt],
    known: Sequence[Case],
    attempt_of: Callable[[Case], Attempt],
    control_of: Callable[[Case], Attempt] | None = None,
    mode: str = "single",
) -> Conclusion:
    """What an attempt at a case means.

    `control` runs the case without its trigger. `attempt_of` and `control_of` run one of the
    `known` repros with and without its own, on the same stack. Each is called only if the answer
    depends on it.
    """
    if attempt.status == "passed":
        return Conclusion("pass", attempt)
    if attempt.status == "skipped":
        return Conclusion("unsupported", attempt, attempt.summary)
    reason = attempt.summary
    if _shows(case, attempt):
        without = None if case.control is None else control()
        if without is None or without.status == "passed":
            return Conclusion("bug", attempt, reason)
        attempt, reason = without, f"Its control fails too. {without.summary}"
    # A bug that does not run in this mode can still block: a failed import stops the ranks too.
    # It is asked last, since here its repro may fail for another bug's reason.
    for other in sorted(known, key=lambda bug: mode not in bug.modes):
        if other.id == case.id or not other.concerns(case.trainer):
            continue
        # A likeness is not enough: that bug's own repro must show it too, unless it cannot get
        # that far because a third bug stops it.
        if not (_shows(other, attempt) and any(_shows(bug, attempt_of(other)) for bug in known)):
            continue
        # If it looks the same without its trigger, something else is at work.
        if other.control is None or control_of is None or not _shows(other, control_of(other)):
            return Conclusion("blocked", attempt, reason, other.id)
    return Conclusion("fail", attempt, reason)


def _shows(case: Case, attempt: Attempt) -> bool:
    if case.signature is None or attempt.status not in ("raised", "hung", "crashed"):
        return False
    ranks = attempt.ranks if attempt.status == "hung" else [attempt.first]
    return any(map(case.signature.matches, ranks))
