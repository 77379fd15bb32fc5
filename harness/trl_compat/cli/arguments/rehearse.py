"""The options of `rehearse`."""

from __future__ import annotations

import argparse

from trl_compat.cli.arguments.gate import add_job_text, add_limits, add_team_options
from trl_compat.cli.arguments.values import Command, many
from trl_compat.model import modes


def add(new: Command) -> None:
    command = new("rehearse", "rehearse:run", "run your own job briefly, on a shrunken model")
    command.epilog = (
        "It is no sandbox: the job runs as you. "
        "Exit codes: 0 it trains, 1 a crash or a fault, 2 bad input, 3 could not tell."
    )
    option = command.add_argument
    option("words", nargs=argparse.REMAINDER, metavar="-- CMD", help="such as: python train.py")
    option("--stack", metavar="PINS", help="default: the current environment")
    option(
        "--mode",
        choices=modes.NAMES,
        help="default: as the job sets itself up. One with no engine gets a plain config",
    )
    option("--json", action="store_true", help="print the answer as JSON")
    add_job_text(option)
    option = command.add_argument_group("for --stack").add_argument
    option("--include", **many("NAME"), help="packages to install besides the training libraries")
    option("--python", metavar="X.Y", help="default: what the pins state, or the one running this")
    option("--as-of", metavar="DATE|pins|today", help="ignore later releases (default: today)")
    option("--torch-backend", metavar="NAME", help="passed to uv, such as cpu or cu126")
    add_team_options(command, trainers=False)
    add_limits(command.add_argument_group("limits, as for matrix").add_argument)
