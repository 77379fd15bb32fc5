"""Chooses, for each release on one axis, those of another that were current at about its time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from datetime import date

from packaging.version import Version

from trl_compat.releases.catalogue import Catalogue

Pins = dict[str, str]
_Period = tuple[int, int]


def nearest_pairs(stacks: Iterable[Pins], count: int, catalogue: Catalogue) -> Iterator[Pins]:
    """For each version of the first of two packages, the `count` stacks nearest in time.

    A minor release is current from its day until that of the next. An install takes what is
    current, so one that lasts long is installed much, and is near to many. Ties go to the later.
    """
    for _, group in itertools.groupby(stacks, key=lambda pins: next(iter(pins.values()))):
        row = list(group)
        ranked = sorted(row, key=lambda pins: (_days_apart(pins, catalogue), -row.index(pins)))
        yield from (pins for pins in row if pins in ranked[:count])


def _days_apart(pins: Pins, catalogue: Catalogue) -> int:
    starts, ends = zip(*(_period(*pin, catalogue) for pin in pins.items()), strict=True)
    return int(max(0, max(starts) - min(ends)))


def _period(name: str, version: str, catalogue: Catalogue) -> _Period:
    minor, begun = Version(version).release[:2], catalogue.minors_begun(name)
    later = [day for other, day in begun.items() if other > minor]
    return begun[minor].toordinal(), min(later, default=date.max).toordinal()
