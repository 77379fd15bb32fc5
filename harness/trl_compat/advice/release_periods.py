"""Which releases are close enough in date to be proposed together.

A stack can resolve and still not work. transformers 5 declares no dependency on peft or torch, so
it resolves with versions two years older, and then fails with them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from packaging.version import Version

from trl_compat.advice.knowledge import Knowledge
from trl_compat.advice.version_search import Combination, Where
from trl_compat.model.ranges import base_of
from trl_compat.releases.catalogue import Catalogue

#: How long a release may have been superseded when the newest of its stack came out.
MAX_LAG = timedelta(days=365)
_STEP = timedelta(days=30)
_LIBRARIES = ("trl", "transformers", "accelerate", "peft", "datasets", "torch")


def release_periods(
    current: Mapping[str, str], catalogue: Catalogue
) -> Iterator[dict[str, set[str]]]:
    """For each month, the versions of each library that a stack of that month may have.

    A library that is already outdated in the user's stack may lag that much, plus half a year.
    """
    periods: dict[str, dict[str, tuple[date, date]]] = {}
    for name in _LIBRARIES:
        if own := catalogue.find(name, current.get(name, "")):
            releases = catalogue.releases(name)
            days = [date.fromisoformat(release.uploaded[:10]) for release in releases]
            spans = zip(days, [*days[1:], date.max], strict=True)
            periods[name] = {one.version: span for one, span in zip(releases, spans, strict=True)}
            periods[name][current[name]] = periods[name][own.version]
    if not periods:
        return
    now = max(periods[name][current[name]][0] for name in periods)
    lag = {
        name: max(MAX_LAG, now - periods[name][current[name]][1] + MAX_LAG / 2) for name in periods
    }
    starts = [since for each in periods.values() for since, _ in each.values()]
    for step in range((min(starts) - now) // _STEP, (max(starts) - now) // _STEP + 2):
        day = now + step * _STEP
        yield {
            name: {
                v for v, (since, until) in each.items() if since <= day and day - lag[name] <= until
            }
            for name, each in periods.items()
        }


def too_old_an_accelerate(
    current: Mapping[str, str], knowledge: Knowledge
) -> Iterator[Combination]:
    """Each transformers with an accelerate older than any that it was seen to train with.

    A year is too loose for these two: transformers 4.45 cannot take one step with the accelerate
    of two months before. A minor that was never run inherits the bound of the one before it.
    """
    facts = knowledge.survey.stacks
    working = [lock for id, lock in knowledge.measured.items() if facts[id].worked_on_stock]
    pairs = [
        (base_of(lock["transformers"]).release[:2], base_of(lock["accelerate"]))
        for lock in (current, *working)
        if {"transformers", "accelerate"} <= lock.keys()
    ]
    for minor in {minor for minor, _ in pairs}:
        yield _below(minor, min(version for other, version in pairs if other >= minor))


def _below(minor: tuple[int, ...], floor: Version) -> Combination:
    return {
        "transformers": Where(lambda one: one.release[:2] >= minor),
        "accelerate": Where(lambda one: one < floor),
    }
