"""What is installed in an environment, read from its files without starting its Python."""

from __future__ import annotations

import csv
import os
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name


class Distribution(NamedTuple):
    name: str
    version: str
    #: Its `.dist-info` folder.
    info: Path

    @property
    def from_index(self) -> bool:
        return not (self.info / "direct_url.json").exists()

    def files(self) -> dict[str, int | None]:
        """Path, relative to site-packages, to the size that the wheel gives for it."""
        with (self.info / "RECORD").open(encoding="utf-8", errors="replace", newline="") as record:
            return {
                row[0]: int(row[2]) if row[2].isdecimal() else None
                for row in csv.reader(record)
                if len(row) == 3
            }


def distributions(environment: Path) -> list[Distribution]:
    found = []
    for info in environment.glob("lib/*/site-packages/*.dist-info"):
        name, _, version = info.stem.rpartition("-")
        found.append(Distribution(canonicalize_name(name), version, info))
    return found


def damaged_files(environment: Path) -> dict[str, str]:
    """The files that went missing or were edited, each with the name of its package."""
    damaged: dict[str, str] = {}
    sound: set[str] = set()
    for distribution in distributions(environment):
        site = os.fspath(distribution.info.parent)
        try:
            files = distribution.files()
            unpacked = (distribution.info / "METADATA").stat().st_mtime
        except (OSError, csv.Error):
            files = {}
        if not files:
            damaged[distribution.info.name] = distribution.name
        for file, size in files.items():
            try:
                status = os.stat(f"{site}/{file}")  # noqa: PTH116 (Path triples the time)
            except OSError:
                if not file.endswith(".pyc"):
                    damaged[file] = distribution.name
                continue
            if size in (None, status.st_size):
                sound.add(file)
            # Some wheels misstate a size. Only a later write makes that an edit.
            elif status.st_mtime > unpacked and not file.endswith(".pyc"):
                damaged[file] = distribution.name
    # Where two wheels ship the same path, it matches only one of them.
    return {file: name for file, name in damaged.items() if file not in sound}
