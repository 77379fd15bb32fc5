"""Finds where a history of releases turns bad, and where it is cured, in few trials.

Releases are numbered from 0, oldest first. Nothing here runs or resolves anything.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

#: `skip`: the release cannot tell, as when it is unresolvable or another bug strikes first.
State = Literal["good", "bad", "skip"]
States = Mapping[int, State]

#: Trials spent between skipped releases, at each boundary, on finding one that can tell.
_AMONG_SKIPPED = 3


@dataclass(frozen=True)
class Change:
    """Two releases that disagree, with none between them that could tell."""

    before: int
    after: int
    to: State

    @property
    def is_exact(self) -> bool:
        return self.after == self.before + 1


def search(count: int, states: States, hints: Sequence[int] = ()) -> Iterator[int]:
    """Each release to try. The caller enters its state in `states` before asking for the next.

    `hints` are tried after both ends. They choose where to look, and never decide an answer.
    """
    for index in (0, count - 1, *hints):
        if index not in states:
            yield index

    # Ends that agree say nothing of what lies between them.
    for _ in range(count.bit_length()):
        if {"good", "bad"} <= set(states.values()) or not (gaps := _gaps(states, 0, count - 1)):
            break
        telling = [gap for gap in gaps if any(states[end] != "skip" for end in gap)]
        yield sum(max(telling or gaps, key=lambda gap: gap[1] - gap[0])) // 2

    spare: dict[int, int] = {}
    while (following := _narrowing(count, states, spare)) is not None:
        yield following


def changes(states: States) -> list[Change]:
    pairs = itertools.pairwise(_told(states))
    return [
        Change(one, other, states[other]) for one, other in pairs if states[one] != states[other]
    ]


def is_monotonic(states: States) -> bool:
    """Whether the bad releases are one stretch. If not, the fault was cured and came back."""
    stretches = itertools.groupby(states[index] for index in _told(states))
    return sum(state == "bad" for state, _ in stretches) <= 1


def _told(states: States) -> list[int]:
    return sorted(index for index, state in states.items() if state != "skip")


def _gaps(states: States, low: int, high: int) -> list[tuple[int, int]]:
    """Each two neighbouring trials from `low` to `high` that have untried releases between them."""
    tried = sorted(index for index in states if low <= index <= high)
    return [(one, other) for one, other in itertools.pairwise(tried) if other - one > 1]


def _narrowing(count: int, states: States, spare: dict[int, int]) -> int | None:
    told = _told(states)
    stretches = [(change.before, change.after) for change in changes(states)]
    # Behind a skipped end there may yet be a good release.
    if told and states[told[0]] == "bad":
        stretches.append((0, told[0]))
    if told and states[told[-1]] == "bad":
        stretches.append((told[-1], count - 1))
    for low, high in stretches:
        gaps = _gaps(states, low, high)
        for one, other in gaps:
            if states[one] != states[other]:
                return (one + other) // 2
        # What is left lies between skipped releases, which mostly come in one block.
        bad = low if states[low] == "bad" else high
        side = bad if bad == high else ~bad
        if gaps and spare.setdefault(side, _AMONG_SKIPPED):
            spare[side] -= 1
            return sum(gaps[0] if bad == low else gaps[-1]) // 2
    return None
