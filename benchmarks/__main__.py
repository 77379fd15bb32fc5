from __future__ import annotations

import argparse
import sys

from benchmarks import against_baselines, gate, targets

PARTS = ("baselines", "latency", "scale", "gate")


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description="Time the runner.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--stack", nargs="+", default=against_baselines.STACKS, metavar="PINS")
    parser.add_argument(
        "--hang-limit",
        type=float,
        default=10,
        metavar="S",
        help="when a baseline gives up on an attempt; it must outlast the imports (default: 10)",
    )
    arguments = parser.parse_args()
    agreed = True
    if "baselines" in arguments.only:
        agreed = against_baselines.compare(arguments.stack, arguments.hang_limit)
    if "latency" in arguments.only:
        targets.latency()
    if "scale" in arguments.only:
        targets.scale()
    if "gate" in arguments.only:
        gate.timings()
    return 0 if agreed else 1


sys.exit(main())
