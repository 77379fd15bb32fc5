"""The options of `run` and `fixes`."""

from __future__ import annotations

import argparse
from pathlib import Path

from trl_compat.cli.arguments.values import Command, many


def add(new: Command) -> None:
    run = new("run", "run:run", "run a training command with the fixes applied")
    run.usage = "%(prog)s [OPTIONS] -- COMMAND ..."
    _choice_of_fixes(run)
    option = run.add_argument
    option("--strict", action="store_true", help="fail where a fix would stand down")
    option("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as: torchrun train.py")

    listing = new("fixes", "fixes:show", "list the fixes, and which apply in this environment")
    _choice_of_fixes(listing)
    listing.add_argument("--json", action="store_true", help="print JSON")


def _choice_of_fixes(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("--numerics", action="store_true", help="also the fixes that change what is computed")
    option("--only", **many("ID"), help="these fixes alone, of either kind")
    option("--skip", **many("ID"), help="all but these fixes")
    option("--own-fixes", **many("DIR"), type=Path, help="a folder of your own fixes")
