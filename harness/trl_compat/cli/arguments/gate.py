"""The options of `gate`, and those that it shares with `check` and `suggest`."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trl_compat.cli.arguments.values import THOROUGH, Command, add_modes, many, seconds, whole
from trl_compat.errors import BadInputError
from trl_compat.model import modes
from trl_compat.pins.formats.table import LABELS

if TYPE_CHECKING:
    from trl_compat.settings.pyproject import Settings

#: A flag that can also turn a setting off, and is None if it is not given.
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_SETTINGS = ("with_fixes", "numerics", "strict_numerics", "blame", "job_text", "thorough")
_SETTINGS_AS_TEXT = ("mode", "python", "as_of", "torch_backend")


def add(new: Command) -> None:
    command = new("gate", "gate:run", "find what a change of pins breaks, and what it cures")
    command.epilog = "Exit codes: 0 no regression, 1 a regression, 2 bad input, 3 could not tell."
    # The gate runs one variant, and itself repeats what decides its verdict.
    command.set_defaults(variant=[], repeats=0, isolate=False)
    option = command.add_argument_group("which stacks").add_argument
    pins: dict[str, Any] = {"required": True, "metavar": "PINS"}
    option(
        "--from", dest="old", **pins, help=f"quoted inline pins, a file ({LABELS}), REV:PATH or -"
    )
    option("--to", dest="new", **pins, help="the same, after the change")
    option("--include", **many("NAME"), help="packages to install besides the training libraries")
    option("--python", metavar="X.Y", help="default: what the pins state, or the one running this")
    option("--as-of", metavar="DATE|pins|today", help="ignore later releases (default: today)")
    option("--torch-backend", metavar="NAME", help="passed to uv, such as cpu or cu126")
    add_team_options(command)

    cases = command.add_argument_group("which cases")
    option, only = cases.add_argument, cases.add_mutually_exclusive_group().add_argument
    option(
        "--job",
        action="append",
        default=[],
        metavar="CMD",
        help="your own training command, quoted, to rehearse; repeatable",
    )
    add_job_text(option)
    option(
        "--code",
        **many("PATH"),
        type=Path,
        help="your code, to read for changes of API and of defaults",
    )
    option("--tests", **many("PATH"), type=Path, help="your own pytest tests, to compare too")
    option("--repros", **many("DIR"), type=Path, help="a folder of your own cases")
    add_modes(option, f"default: {' and '.join(modes.DEFAULT)}")
    option("--thorough", **_SWITCH, help=THOROUGH)
    only("--case", **many("ID"), help="only these ids, or globs such as 'dpo-*'")
    only("--only-tests", action="store_true", help="run no case but those of --tests")
    only("--only-jobs", action="store_true", help="run no case, and rehearse the jobs")

    option = command.add_argument_group("the verdict").add_argument
    option("--strict-numerics", **_SWITCH, help="fail also if training computes other numbers")
    option("--blame", **_SWITCH, help="find the changed package behind each regression")
    option("--fail-fast", action="store_true", help="start no more cases after a regression")
    out = Path("reports/gate")
    option("--out", type=Path, default=out, metavar="DIR", help=f"for the results (default: {out})")
    for name in ("json", "junit", "markdown"):
        option(f"--{name}", type=Path, metavar="FILE", help="write it there too; - prints it")

    option = command.add_argument_group("how, as for matrix").add_argument
    option("--device", choices=modes.DEVICES)
    option("--ranks", type=whole(2, 64), default=2, metavar="N")
    option("--jobs", type=whole(1, 1024), metavar="N")
    option("--fresh", action="store_true")
    option("--max-disk", metavar="SIZE")
    add_limits(option)


def add_job_text(option: Callable[..., object]) -> None:
    option("--job-text", **_SWITCH, help="quote a job's rows and output in reports (default: yes)")


def add_limits(option: Callable[..., object]) -> None:
    option("--memory-limit", metavar="SIZE")
    for name in ("--stall-limit", "--time-limit"):
        option(name, type=seconds, metavar="S")


def add_team_options(command: argparse.ArgumentParser, *, trainers: bool = True) -> None:
    """`team_settings` reads them."""
    option = command.add_argument_group("your team (default: [tool.trl-compat])").add_argument
    if trainers:
        option("--trainer", **many("NAME"), help="the trainers that you use (default: all)")
    option("--with-fixes", **_SWITCH, help="judge with the fixes that fixes.apply() turns on")
    option("--numerics", **_SWITCH, help="and with those that change what training computes")
    option("--config", type=Path, metavar="FILE", help="default: the nearest pyproject.toml")


def team_settings(arguments: argparse.Namespace) -> Settings:
    """The team's settings, each replaced by the command's option of that name if it is given."""
    from trl_compat.settings import pyproject  # Not needed for `--help`.

    given = vars(arguments)
    chosen: dict[str, Any] = {n: given[n] for n in _SETTINGS if given.get(n) is not None}
    chosen |= {name: given[name] for name in _SETTINGS_AS_TEXT if given.get(name)}
    lists = {
        "trainers": map(pyproject.check_trainer, _words(given.get("trainer"))),
        "include": map(pyproject.check_package, _words(given.get("include"))),
        "modes": given.get("modes") or (),
        "tests": given.get("tests") or (),
        "jobs": given.get("job") or (),
        "repros": given.get("repros") or (),
    }
    chosen |= {name: one for name, items in lists.items() if (one := tuple(dict.fromkeys(items)))}
    if "modes" in chosen or "mode" in chosen:  # Either replaces both of the team's.
        chosen = {"mode": "", "modes": (), **chosen}
    merged = dataclasses.replace(pyproject.load_settings(arguments.config), **chosen)
    if arguments.numerics and not merged.with_fixes:
        raise BadInputError("--numerics chooses among the fixes. Add --with-fixes.")
    return dataclasses.replace(merged, numerics=merged.numerics and merged.with_fixes)


def _words(values: list[str] | None) -> list[str]:
    """`sft dpo` and `sft,dpo` are two, also where a CI system hands them over as one."""
    return " ".join(values or ()).replace(",", " ").split()
