"""The options of `gate`, and those that it shares with `check` and `suggest`."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trl_compat.cli.arguments.values import Command, many
from trl_compat.errors import BadInputError

if TYPE_CHECKING:
    from trl_compat.advice.settings import Settings

#: A flag that can also turn a setting off, and is None if it is not given.
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_SETTINGS = ("with_fixes", "numerics", "strict_numerics", "blame")
_SETTINGS_AS_TEXT = ("mode", "python", "as_of", "torch_backend")


def add(new: Command) -> None:
    pass


def add_team_options(command: argparse.ArgumentParser) -> None:
    """`team_settings` reads them."""
    option = command.add_argument_group("your team (default: [tool.trl-compat])").add_argument
    option("--trainer", **many("NAME"), help="the trainers that you use (default: all)")
    option("--with-fixes", **_SWITCH, help="judge with the fixes that fixes.apply() turns on")
    option("--numerics", **_SWITCH, help="and with those that change what training computes")
    option("--config", type=Path, metavar="FILE", help="default: the nearest pyproject.toml")


def team_settings(arguments: argparse.Namespace) -> Settings:
    """The team's settings, each replaced by the command's option of that name if it is given."""
    from trl_compat.advice import settings  # Not needed for `--help`.

    given = vars(arguments)
    chosen: dict[str, Any] = {n: given[n] for n in _SETTINGS if given.get(n) is not None}
    chosen |= {name: given[name] for name in _SETTINGS_AS_TEXT if given.get(name)}
    lists = {
        "trainers": map(settings.check_trainer, _words(given.get("trainer"))),
        "include": map(settings.check_package, _words(given.get("include"))),
        "tests": given.get("tests") or (),
        "repros": given.get("repros") or (),
    }
    chosen |= {name: one for name, items in lists.items() if (one := tuple(dict.fromkeys(items)))}
    merged = dataclasses.replace(settings.load_settings(arguments.config), **chosen)
    if arguments.numerics and not merged.with_fixes:
        raise BadInputError("--numerics chooses among the fixes. Add --with-fixes.")
    return dataclasses.replace(merged, numerics=merged.numerics and merged.with_fixes)


def _words(values: list[str] | None) -> list[str]:
    """`sft dpo` and `sft,dpo` are two, also where a CI system hands them over as one."""
    return " ".join(values or ()).replace(",", " ").split()
