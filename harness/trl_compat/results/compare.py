"""Compares one stack's results with another's, and classifies each change. Pure."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from trl_compat.model.outcomes import BROKEN, UNTOLD, Outcome
from trl_compat.results.record import Evidence, Result, Results

#: In the order in which they are shown.
Change = Literal[
    "regressed",
    "cause-changed",
    "feature-removed",
    "could-not-tell",
    "numbers-changed",
    "cured",
    "new-and-broken",
    "still-broken",
    "new",
    "unchanged",
    "passes-on-new",
    "unsupported",
]

#: The changes in which the new stack breaks a case in a way that the old one did not.
NEWLY_BROKEN: frozenset[Change] = frozenset({"regressed", "cause-changed"})

#: Two numbers are the same if they differ by at most ABSOLUTE + RELATIVE * the larger. Trainers
#: round a logged loss to four decimals, and may round either way.
ABSOLUTE, RELATIVE = 1.1e-4, 1e-4
#: For the `precision` contracts. bf16 has 8 bits, and its kernels differ between torch builds.
RELATIVE_IN_BF16 = 1e-2
#: Series that must be equal, and series that say nothing of what training computed.
EXACT, IGNORED = frozenset({"token_ids"}), frozenset({"options"})

_VARYING = re.compile(r"0x[0-9a-f]+|<tmp>\S*|(?<![A-Za-z_])-?\d+(\.\d+)*(e[+-]?\d+)?")


class Pair(msgspec.Struct, frozen=True):
    """One case in one mode, on the two stacks."""

    old: Result
    new: Result
    change: Change


def compare(results: Results, old_stack_id: str, new_stack_id: str, variant: str) -> list[Pair]:
    """Pairs by case, mode and device. A result that one side lacks counts as `not-run`."""
    old, new = (
        {r.key[1:]: r for r in results.results if r.stack == stack and r.variant == variant}
        for stack in (old_stack_id, new_stack_id)
    )
    pairs = []
    for key in sorted(old.keys() | new.keys()):
        before = old.get(key) or _absent(new[key], old_stack_id)
        after = new.get(key) or _absent(old[key], new_stack_id)
        pairs.append(Pair(before, after, classify(before, after, results.evidence)))
    return pairs


def classify(old: Result, new: Result, evidence: Mapping[str, Evidence] | None = None) -> Change:
    if old.outcome in BROKEN:
        before, after = ((evidence or {}).get(one.evidence) for one in (old, new))
        differ = cause(old, before) != cause(new, after)
        if not known_bug(new) and set() < set(_failing_sets(after)) < set(_failing_sets(before)):
            differ = False  # Some sets of options were cured, and no other has broken.
        return change_of(old.outcome, new.outcome, differ=differ)
    return change_of(old.outcome, new.outcome, differ=bool(changed_series(old, new)))


def change_of(old: Outcome, new: Outcome, *, differ: bool) -> Change:
    """`differ` says whether the causes differ if `old` is broken, and otherwise the numbers."""
    if old in UNTOLD or new in UNTOLD:
        return "could-not-tell"
    if new == "unsupported":
        return "feature-removed" if old == "pass" else "unsupported"
    if new == "unresolvable":
        return "still-broken" if old == "unresolvable" else "regressed"
    if old == "unsupported":
        return "new" if new == "pass" else "new-and-broken"
    if old in BROKEN:
        if new == "pass":
            return "cured"
        # Pins that did not resolve ran nothing, so they give no cause to compare with.
        return "cause-changed" if differ and old != "unresolvable" else "still-broken"
    if new in BROKEN:
        return "regressed"
    return "numbers-changed" if differ else "unchanged"


def relative_tolerance(case: str) -> float:
    return RELATIVE_IN_BF16 if case.endswith("-precision") else RELATIVE


def changed_series(old: Result, new: Result) -> list[str]:
    """The names of the series in which two fingerprints differ by more than noise."""
    relative = relative_tolerance(new.case)
    changed = []
    for name in sorted((old.fingerprint.keys() | new.fingerprint.keys()) - IGNORED):
        before, after = old.fingerprint.get(name, []), new.fingerprint.get(name, [])
        if not (before == after or (name not in EXACT and _close(before, after, relative))):
            changed.append(name)
    return changed


def known_bug(result: Result) -> str:
    """The id of the known bug that broke it, or nothing."""
    return result.case if result.outcome == "bug" else result.blocked_by


def cause(result: Result, evidence: Evidence | None = None) -> str:
    """A key that is equal for results with one cause, whatever numbers their messages hold."""
    reason = root_error(evidence) or result.reason
    invariant, expected, _ = reason.partition(": expected ")
    error = _VARYING.sub("#", invariant if expected else reason)
    return known_bug(result) or ", with ".join([error, *_failing_sets(evidence)])


def _failing_sets(evidence: Evidence | None) -> list[str]:
    return evidence.first.failing_sets if evidence else []


def root_error(evidence: Evidence | None) -> str:
    """The innermost exception. A lazy import wraps it in another for each module."""
    chain = evidence.first.chain if evidence else ()
    return f"{chain[-1].type}: {chain[-1].message}".splitlines()[0][:300] if chain else ""


def _close(before: Sequence[float], after: Sequence[float], relative: float) -> bool:
    return len(before) == len(after) and all(
        abs(a - b) <= ABSOLUTE + relative * max(abs(a), abs(b))
        if math.isfinite(a) and math.isfinite(b)
        else str(a) == str(b)
        for a, b in zip(before, after, strict=True)
    )


def _absent(other: Result, stack: str) -> Result:
    where = (other.case, other.mode, other.device, other.variant)
    reason = f"It was not run on this stack on {other.device}."
    return Result(stack, *where, "not-run", ranks=other.ranks, reason=reason)
