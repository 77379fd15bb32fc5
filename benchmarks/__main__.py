from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchmarks import against_baselines, code, gate, quiet, rehearsal, sharding, targets
from benchmarks.hindsight import bugs
from benchmarks.hindsight import run as hindsight
from benchmarks.preparation import host as preparation
from trl_compat.errors import BadInputError, MachineError, UnresolvableError
from trl_compat.model import modes, trainers
from trl_compat.runner import machine

TIMINGS = (
    "baselines",
    "latency",
    "scale",
    "code",
    "gate",
    "thorough",
    "sharding",
    "rehearsal",
    "preparation",
)
PARTS = (*TIMINGS, "hindsight", "quiet")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="nox -s bench --", description="Measure speed, bugs caught and false alarms."
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--stack", nargs="+", default=against_baselines.STACKS, metavar="PINS")
    parser.add_argument(
        "--hang-limit",
        type=float,
        default=10,
        metavar="S",
        help="when a baseline gives up on an attempt; it must outlast the imports (default: 10)",
    )
    data = parser.add_argument_group("preparation")
    data.add_argument("--fix", default="*", metavar="GLOB", help="default: every data fix")
    data.add_argument("--rows", nargs="+", type=int, default=(100_000, 1_000_000), metavar="N")
    data.add_argument(
        "--sample",
        type=int,
        default=1000,
        metavar="N",
        help="how many rows trl itself prepares (default: 1000)",
    )
    _add_contract_options(parser)
    arguments = parser.parse_args()
    if arguments.dry_run and set(arguments.only) & set(TIMINGS):
        parser.error("--dry-run goes with --only hindsight or --only quiet.")
    if arguments.jobs < 1:
        parser.error("--jobs is at least 1.")
    halves = bugs.load([arguments.half] if arguments.half else bugs.HALVES, arguments.bug)
    agreed = True
    if "baselines" in arguments.only:
        agreed = against_baselines.compare(arguments.stack, arguments.hang_limit)
    if "latency" in arguments.only:
        targets.latency()
    if "scale" in arguments.only:
        targets.scale()
    if "code" in arguments.only:
        code.timings()
    if "gate" in arguments.only:
        gate.timings()
    if "thorough" in arguments.only:
        gate.thorough()
    if "sharding" in arguments.only:
        sharding.timings()
    if "rehearsal" in arguments.only:
        rehearsal.timings()
    cheap = True
    if "preparation" in arguments.only:
        cheap = preparation.shares(arguments.rows, arguments.sample, arguments.fix)
    how = {"jobs": arguments.jobs, "dry_run": arguments.dry_run}
    finished = calm = True
    if "hindsight" in arguments.only:
        finished = hindsight.shares(halves, out=arguments.out, everything=arguments.every, **how)
    if "quiet" in arguments.only:
        chosen = modes.DEFAULT if arguments.ddp else (modes.SINGLE,)
        calm = quiet.counts(arguments.trainer, chosen, **how)
    return 0 if agreed and cheap and finished and calm else 1


def _add_contract_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("hindsight").add_argument
    option("--half", choices=bugs.HALVES, help="default: all three")
    option("--bug", nargs="+", default=(), metavar="ID", help="default: every bug of the half")
    option("--every", action="store_true", help="run every contract, not only the likely ones")
    option(
        "--out",
        type=Path,
        default=Path("reports/bench"),
        metavar="DIR",
        help="default: %(default)s",
    )
    option = parser.add_argument_group("quiet").add_argument
    option(
        "--trainer",
        nargs="+",
        choices=trainers.NAMES,
        default=("sft", "dpo", "grpo"),
        metavar="NAME",
        help="default: sft dpo grpo",
    )
    option("--ddp", action="store_true", help="run under DDP too")
    option = parser.add_argument_group("hindsight and quiet").add_argument
    option("--jobs", type=int, default=machine.default_jobs(), metavar="N")
    option("--dry-run", action="store_true", help="resolve the stacks, and run nothing")


try:
    sys.exit(main())
except (BadInputError, MachineError, UnresolvableError) as error:
    print(error, file=sys.stderr)
    sys.exit(2)
