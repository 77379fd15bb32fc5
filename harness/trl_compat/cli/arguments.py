"""The commands and their options. Imports nothing slow."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trl_compat import __version__

CACHE_PARTS = ("environments", "downloads", "bytecode", "locks", "kits", "results")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="trl-compat",
        description="Does this trl, transformers, accelerate and peft stack work? Run it and see.",
        epilog="Exit codes: 0 all as expected, 1 a surprise, 2 bad input, 3 could not tell.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"trl-compat {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, target: str, summary: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        one.set_defaults(command=target)
        return one

    _matrix(command("matrix", "matrix:run", "run cases on stacks, stock and fixed"))

    source: dict[str, Any] = {
        "nargs": "?",
        "type": Path,
        "metavar": "RESULTS",
        "help": "a results file or its folder (default: the published results)",
    }
    show = command("show", "results:show", "print results")
    show.add_argument("results", **source)
    show.add_argument("--format", choices=("table", "jsonl", "markdown", "junit"), default="table")

    report = command("report", "results:report", "write results as one HTML page")
    report.add_argument("results", **source)
    report.add_argument("--out", type=Path, default=Path("index.html"), metavar="FILE")

    merge = command("merge", "results:merge", "join the results of shards")
    merge.add_argument("results", nargs="+", type=Path, metavar="RESULTS")
    merge.add_argument("--out", type=Path, required=True, metavar="FILE")

    releases = command("releases", "upkeep:releases", "list or refresh the release catalogue")
    releases.add_argument("--refresh", action="store_true", help="ask the index for new releases")
    releases.add_argument(
        "--package", **_many("NAME"), help="list its releases; with --refresh, add it"
    )

    clean = command("clean", "upkeep:clean", "show the cache, and free it")
    clean.add_argument(
        "--only", **_many("PART"), choices=CACHE_PARTS, help=f"of: {', '.join(CACHE_PARTS)}"
    )
    clean.add_argument("--dry-run", action="store_true", help="only show it")
    return top


def _matrix(command: argparse.ArgumentParser) -> None:
    stacks = command.add_argument_group("which stacks")
    source = stacks.add_mutually_exclusive_group().add_argument
    source("--profile", metavar="NAME", help="a profile of matrix.yaml (default: quick)")
    source("--stack", **_many("PINS"), help="quoted inline pins, or a requirements file")
    source("--here", action="store_true", help="the current environment; installs nothing")
    add = stacks.add_argument
    add("--matrix", type=Path, metavar="FILE", help="default: ./matrix.yaml, or the bundled one")
    add("--only-stack", **_many("ID"), help="of the profile's stacks, as --dry-run lists them")
    add("--python", metavar="X.Y", help="for --stack (default: the Python that runs this)")
    add("--as-of", metavar="DATE|pins|today", help="ignore later releases (default: pins)")
    add("--torch-backend", default="", metavar="NAME", help="passed to uv, such as cpu or cu126")

    add = command.add_argument_group("which cases").add_argument
    add("--case", **_many("ID"), help="ids, or globs such as 'dpo-*'")
    add("--trainer", **_many("NAME"), help="only the cases of these trainers")
    add("--repros", **_many("DIR"), type=Path, help="a folder of your own cases")
    add("--mode", choices=("single", "ddp"), help="default: both")
    add("--variant", choices=("stock", "fixed"), help="default: both")
    add("--device", choices=("cpu", "cuda"), help="default: cuda where there are GPUs enough")
    add("--ranks", type=_whole(2, 64), default=2, metavar="N", help="under ddp (default: 2)")
    add("--shard", type=_shard, metavar="I/N", help="run the Ith of N parts")

    add = command.add_argument_group("how").add_argument
    add("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
    add("--jobs", type=_whole(1, 1024), metavar="N", help="default: by cores and memory")
    add("--fresh", action="store_true", help="reuse no earlier result")
    add("--isolate", action="store_true", help="a new interpreter for each case")
    add("--dry-run", action="store_true", help="list the stacks and the work left")
    add("--max-disk", metavar="SIZE", help="keep the cache within, say, 12GB")
    add("--repeats", type=_whole(0, 100), metavar="N", help="reruns of a surprise (default: 2)")
    add("--stall-limit", type=_seconds, metavar="S", help="idle time that is a hang (default: 60)")
    add("--time-limit", type=_seconds, metavar="S", help="processor time a case (default: 300)")
    add("--memory-limit", metavar="SIZE", help="for one process of a case (default: 6GB)")


def _many(metavar: str) -> dict[str, Any]:
    return {"action": "extend", "nargs": "+", "default": [], "metavar": metavar}


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(text)

    return parse


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError("give a number of seconds above 0, such as 90")
    return float(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write I/N with I from 1 to N, such as 2/8")
    return int(match[1]), int(match[2])
