"""The options of `check`, `suggest` and `bisect`."""

from __future__ import annotations

import argparse
from pathlib import Path

from trl_compat.cli.arguments.gate import add_team_options
from trl_compat.cli.arguments.values import Command, add_modes, many, seconds
from trl_compat.model import modes
from trl_compat.pins.formats.table import LABELS

_JSON = "print the answer as JSON"
_PINS = f"quoted inline pins, a file ({LABELS}), REV:PATH, or - for standard input"
_MODE = "leave out the bugs that strike only in the other mode"
_DEVICE = "leave out the bugs that need the other device"
_DEVICES = ("cpu", "cuda")


def add(new: Command) -> None:
    _check(new("check", "check:run", "which known bugs strike a stack; offline and at once"))
    _suggest(new("suggest", "suggest:run", "the smallest change of pins that clears the bugs"))
    _bisect(new("bisect", "bisect:run", "find the first bad and the first cured release"))


def _check(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("pins", nargs="?", metavar="PINS", help=f"{_PINS} (default: this environment)")
    add_modes(option, _MODE)
    option("--trains-on", choices=_DEVICES, help=_DEVICE)
    option("--python", metavar="X.Y", help="that the pins are for (default: what they state)")
    option(
        "--code", **many("PATH"), type=Path, help="your scripts, notebooks and configs, to read too"
    )
    option("--all", action="store_true", help="list each failure, and the bugs that do not strike")
    option("--json", action="store_true", help=_JSON)
    add_team_options(command)


def _suggest(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("pins", metavar="PINS", help=_PINS)
    option("--keep", **many("PACKAGE"), help="packages that must not move")
    option("--code", **many("PATH"), type=Path, help="files or folders that must keep working")
    option("--allow-major", action="store_true", help="choose a major upgrade if it does better")
    option("--newest", action="store_true", help="the newest trl and transformers, not the nearest")
    option("--verify", action="store_true", help="install the proposal, and run the repros on it")
    add_modes(option, _MODE)
    option("--lock", type=Path, metavar="FILE", help="write the version of every package there")
    output = command.add_mutually_exclusive_group().add_argument
    output("--json", action="store_true", help=_JSON)
    output("--diff", action="store_true", help="print a patch to your file of pins, for git apply")
    add_team_options(command)
    command.add_argument("--trains-on", choices=_DEVICES, help=_DEVICE)
    _stacks(command, as_of="today")


def _bisect(command: argparse.ArgumentParser) -> None:
    subject = command.add_mutually_exclusive_group(required=True).add_argument
    subject("--case", metavar="ID", help="a repro or a contract")
    subject("--job", metavar="CMD", help="bad if it crashes, or trains otherwise than on --stack")
    subject("--script", type=Path, metavar="FILE", help="exit 0 is good, 125 skips, else bad")
    option = command.add_argument
    option("--package", required=True, metavar="NAME", help="whose releases to search")
    option("--stack", required=True, metavar="PINS", help="the packages beside it")
    option("--range", metavar="BOUNDS", help="such as '>=4.36,<4.47' (default: every release)")
    option("--match", metavar="REGEX", help="a failure that does not say this is skipped")
    option("--script-args", default="", metavar="WORDS", help="as in --script-args='--steps 2'")
    option("--mode", choices=modes.NAMES, help="default: single, unless only ddp shows it")
    option("--time-limit", type=seconds, default=300.0, metavar="S", help="a run (default: 300)")
    option("--repros", **many("DIR"), type=Path, help="a folder of your own cases")
    option("--json", action="store_true", help=_JSON)
    _stacks(command, as_of="pins")


def _stacks(command: argparse.ArgumentParser, *, as_of: str) -> None:
    option = command.add_argument_group("resolving and running").add_argument
    option("--python", metavar="X.Y", help="default: that of the pins, or the one that runs this")
    option("--as-of", metavar="DATE|pins|today", help=f"ignore later releases (default: {as_of})")
    option("--include", **many("NAME"), help="packages to install besides the training libraries")
    option("--torch-backend", default="", metavar="NAME", help="passed to uv, such as cpu or cu126")
    option("--device", choices=_DEVICES, help="default: cuda where there are GPUs enough")
    option("--fresh", action="store_true", help="reuse no earlier result")
