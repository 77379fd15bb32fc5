"""The nearest releases that avoid one bug."""

from __future__ import annotations

from collections.abc import Sequence

from packaging.version import Version

from trl_compat.advice.asked import Asked
from trl_compat.advice.knowledge import TRAINERS_IN, Bug, Knowledge, release_of


def avoiding(bug: Bug, asked: Asked, knowledge: Knowledge, trainers: Sequence[str]) -> list[str]:
    """Pins, each of which alone leaves the bug's range and keeps the trainers. Upgrades first.

    They are not resolved, and may enter another bug's range: that is the work of `suggest`.
    """
    versions = {
        n: v for n, v in asked.versions.items() if n in knowledge.packages and release_of(v)
    }
    if not bug.strikes.hold(versions):
        return []
    concerned = trainers or (bug.trainers(()) if bug.info.trainer else ())
    kept = [TRAINERS_IN[name] for name in concerned if TRAINERS_IN[name].hold(versions)]
    kept += [ranges for ranges in bug.needed_versions if ranges.hold(versions)]
    up: list[str] = []
    down: list[str] = []
    for name in filter(bug.strikes.packages.__contains__, knowledge.packages):
        if name not in versions:
            continue
        own, releases = Version(Version(versions[name]).public), knowledge.candidates(name)
        newer = [text for text in releases if (release_of(text) or own) > own]
        older = [text for text in releases if (release_of(text) or own) < own]
        for found, nearest_first in ((up, newer), (down, older[::-1])):
            for text in nearest_first:
                moved = versions | {name: text}
                if not bug.strikes.hold(moved) and all(ranges.hold(moved) for ranges in kept):
                    found.append(f"{name}=={text}")
                    break
    return up + down
