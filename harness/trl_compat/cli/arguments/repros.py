"""The options of `new` and `replay`."""

from __future__ import annotations

from trl_compat.cli.arguments.values import Command


def add(new: Command) -> None:
    pass
