"""Decides which cases are compared again with a known bug's fix on. Pure.

A case stops at the first bug that it meets, so that bug hides any fault after it.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

import msgspec

from trl_compat.model.outcomes import BROKEN
from trl_compat.results.compare import NEWLY_BROKEN, Pair, known_bug
from trl_compat.results.record import CaseInfo, Result
from trl_compat.worker import variants

#: One case in one mode: first in the gate's own variant, then with one more fix on each time.
Chain = Sequence[Pair]
#: The changes that make a finding when they show only with more fixes on.
_REPORTED = {*NEWLY_BROKEN, "feature-removed", "numbers-changed", "could-not-tell"}


def chains(pairs: Iterable[Pair]) -> list[Chain]:
    by_place: dict[tuple[str, ...], list[Pair]] = {}
    for pair in pairs:
        by_place.setdefault(pair.new.key[:-1], []).append(pair)
    return list(by_place.values())


def next_variant(
    chain: Chain, cases: Mapping[str, CaseInfo], failing: Container[tuple[str, ...]]
) -> str:
    """The variant in which to compare the case next, or nothing if that would tell no more.

    `failing` holds the keys of the new stack's results that fail the gate so far.
    """
    old, new, change = chain[-1].old, chain[-1].new, chain[-1].change
    if change == "cause-changed" and known_bug(new) and _can_fix(old, cases):
        blocked = old  # The new stack's bug may have been there before, behind the old one.
    elif any(pair.new.key in failing for pair in chain):
        return ""
    elif new.outcome == "blocked" and old.outcome in {"pass", *BROKEN} - {"unresolvable"}:
        blocked = new
    elif new.outcome == "unsupported" and old.blocked_by and cases[old.blocked_by].silent:
        blocked = old  # That bug is silent, so a job ran on the old stack and now cannot.
    else:
        return ""
    return variants.with_fix(new.variant, known_bug(blocked)) if _can_fix(blocked, cases) else ""


def settled(chain: Chain) -> list[Pair]:
    """The chain, with `cause-changed` as `still-broken` if the old stack has that bug too."""
    return [
        msgspec.structs.replace(pair, change="still-broken")
        if pair.change == "cause-changed"
        and known_bug(pair.new) in filter(None, (known_bug(one.old) for one in chain))
        else pair
        for pair in chain
    ]


def revealed(chain: Chain) -> Iterator[Pair]:
    """The comparisons with more fixes on that show something which the earlier ones do not."""
    for number, pair in enumerate(chain[1:], 1):
        reported = {known_bug(one.new) for one in chain[:number] if one.change in NEWLY_BROKEN} - {
            ""
        }
        if pair.change in _REPORTED and known_bug(pair.new) not in reported:
            yield pair


def _can_fix(result: Result, cases: Mapping[str, CaseInfo]) -> bool:
    """Whether a known bug broke it, and has a fix that was not on."""
    id = known_bug(result)
    bug = cases.get(id)
    if bug is None or not bug.has_fix or result.mode in bug.stands_down_in:
        return False
    return not variants.includes(result.variant, id, numerics=bug.numerics)
