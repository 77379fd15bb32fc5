"""The errors that end in a message and an exit code, not in a traceback."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from os import PathLike


class BadInputError(Exception):
    """Something the user gave is wrong. The message names the place and the cure. Exit code 2."""

    def __init__(
        self, problem: str, *, file: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = "" if file is None else f"{file}: " if line is None else f"{file}:{line}: "
        super().__init__(place + problem)


class MachineError(Exception):
    """The network, the disk or a missing Python got in the way. It says nothing of a stack."""


class UnresolvableError(Exception):
    """The pins contradict each other. The message is the resolver's reason."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid value closest to `word`, or nothing if there is none."""
    matches = difflib.get_close_matches(word, list(valid), n=1, cutoff=0)
    return f"Did you mean '{matches[0]}'?" if matches else ""
