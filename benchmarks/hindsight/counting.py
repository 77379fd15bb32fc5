"""Decides from the results on both sides of a fix whether the bug was caught. Pure."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.hindsight.bugs import Bug
from trl_compat.model.outcomes import FAILED, NO_ANSWER
from trl_compat.results.record import Evidence, Result


class Failure(NamedTuple):
    """A contract that failed on the release before the fix."""

    before: Result
    #: Its outcome on the release after.
    after: str
    matches_label: bool

    @property
    def flipped(self) -> bool:
        return self.after == "pass"


@dataclass(frozen=True)
class Tally:
    bug: Bug
    #: How many contracts passed or failed on the release before.
    ran: int
    failures: tuple[Failure, ...]
    #: Results on either side that gave no answer, and so may hide a catch.
    unanswered: tuple[Result, ...]

    @property
    def caught(self) -> bool:
        """A release holds many fixes, so a flip counts only if it matches this bug's label."""
        return any(failure.flipped and failure.matches_label for failure in self.failures)

    @property
    def state(self) -> str:
        if self.caught:
            return "caught"
        if self.unanswered:
            return "unfinished"
        flipped = any(failure.flipped for failure in self.failures)
        return "unlabelled" if flipped and not self.bug.reason else "missed"


def tally(
    bug: Bug,
    before: Sequence[Result],
    after: Sequence[Result],
    evidence: Mapping[str, Evidence],
) -> Tally:
    """`after` has a result for each contract that failed in `before`."""
    later = {result.case: result for result in after}
    failed = [result for result in before if result.outcome in FAILED]
    failures = tuple(
        Failure(result, later[result.case].outcome, _matches(bug, result, evidence))
        for result in failed
    )
    both = [*before, *(later[result.case] for result in failed)]
    ran = len(failed) + sum(result.outcome == "pass" for result in before)
    return Tally(bug, ran, failures, tuple(r for r in both if r.outcome in NO_ANSWER))


def share(tallies: Sequence[Tally]) -> str:
    caught = sum(one.caught for one in tallies)
    return f"{caught} of {len(tallies)}, {caught / len(tallies):.0%}" if tallies else "no bug"


def headline(result: Result) -> str:
    blocked = f"blocked by {result.blocked_by}: " if result.blocked_by else ""
    return blocked + result.reason


def _matches(bug: Bug, result: Result, evidence: Mapping[str, Evidence]) -> bool:
    if not any(fnmatch.fnmatchcase(result.case, pattern) for pattern in bug.cases):
        return False
    text = "\n".join([headline(result), *_details(evidence.get(result.evidence))])
    return re.search(bug.reason, text) is not None


def _details(evidence: Evidence | None) -> Iterator[str]:
    """How each rank failed. Its log is left out, since a mere warning there could match."""
    for rank in evidence.ranks if evidence else ():
        for raised in rank.chain:
            yield from (*raised.frames, f"{raised.type}: {raised.message}")
        for stalled in rank.stalled:
            yield from stalled.frames
        for broken in rank.violations:
            yield f"{broken.invariant}: expected {broken.expected}, observed {broken.observed}"
        yield rank.ended
