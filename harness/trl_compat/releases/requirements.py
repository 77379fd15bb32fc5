"""What each catalogued release requires of other packages, so that pins can be checked offline.

The file lists, for each package, the releases that were read, and for each requirement the runs of
those releases that have it: `"transformers>=4.46.0": "0.12.0..0.12.1 0.13.0..0.16.1"`.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

import msgspec
from packaging.version import Version

from trl_compat.errors import BadInputError
from trl_compat.releases.catalogue import Catalogue, refreshed_path, write_text

SHIPPED = Path(__file__).with_name("requirements.json")
#: Older releases are in no measured stack, and `check` cannot tell of them anyway.
SINCE = "2023"
#: These are released as source, so only building them tells what they require.
_WITHOUT_WHEELS = ("deepspeed",)


class _Package(msgspec.Struct, dict=True):
    #: The releases that were read, oldest first and joined by spaces.
    read: str
    requires: dict[str, str]

    @cached_property
    def places(self) -> dict[str, int]:
        return {version: place for place, version in enumerate(self.read.split())}

    @cached_property
    def runs(self) -> list[tuple[str, int, int]]:
        return [
            (line, self.places[run.partition("..")[0]], self.places[run.rpartition("..")[2]])
            for line, runs in self.requires.items()
            for run in runs.split()
        ]

    @classmethod
    def of(cls, requirements: Mapping[str, Sequence[str]]) -> _Package:
        order = sorted(requirements, key=Version)
        lines = sorted({line for own in requirements.values() for line in own})
        runs = {line: _runs(order, [line in requirements[v] for v in order]) for line in lines}
        return cls(" ".join(order), runs)


class Requirements:
    def __init__(self, *sources: Mapping[str, _Package]) -> None:
        self._sources = sources
        self.of = cache(self._of)

    @classmethod
    def load(cls) -> Requirements:
        added = _refreshed()
        return cls(_read(SHIPPED), _read(added) if added != SHIPPED and added.is_file() else {})

    def _of(self, name: str, version: str) -> list[str] | None:
        """A release's requirements, by its catalogued version. None if it was not read."""
        for source in self._sources:
            if name in source and (place := source[name].places.get(version)) is not None:
                return [line for line, first, last in source[name].runs if first <= place <= last]
        return None


def refresh(catalogue: Catalogue) -> tuple[int, list[str]]:
    """Read the releases that are new. Gives their number, and those that could not be read."""
    from trl_compat.releases.wheel_metadata import fetch_requirements  # Slow to import.

    before, packages, added, unread = Requirements.load(), {}, 0, []
    for name in (name for name in catalogue.names if name not in _WITHOUT_WHEELS):
        versions = [one.version for one in catalogue.releases(name) if one.uploaded >= SINCE]
        known = {v: lines for v in versions if (lines := before.of(name, v)) is not None}
        if new := [version for version in versions if version not in known]:
            fetched = fetch_requirements(name, new)
            known, added = known | fetched, added + len(fetched)
            unread += [f"{name}=={version}" for version in new if version not in fetched]
        packages[name] = _Package.of(known)
    text = json.dumps(msgspec.to_builtins(packages), indent=1)
    write_text(_refreshed(), f"{text}\n")
    return added, unread


def _runs(order: Sequence[str], has: Sequence[bool]) -> str:
    groups = itertools.groupby(zip(order, has, strict=True), key=lambda pair: pair[1])
    runs = [[version for version, _ in group] for wanted, group in groups if wanted]
    return " ".join("..".join(dict.fromkeys([run[0], run[-1]])) for run in runs)


def _refreshed() -> Path:
    return refreshed_path(SHIPPED, "requirements.json")


def _read(path: Path) -> dict[str, _Package]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Package])
    except (OSError, msgspec.DecodeError) as error:
        cure = "Restore it from git, or reinstall" if path == SHIPPED else "Delete it"
        problem = f"The releases' requirements cannot be read ({error}). {cure}."
        raise BadInputError(problem, file=path) from None
