"""The commands and their options. Imports nothing slow."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from trl_compat import __version__
from trl_compat.cli.arguments import advice, explain, fixes, gate, matrix, rehearse, repros
from trl_compat.cli.arguments.values import Parser, many

CACHE_PARTS = ("environments", "downloads", "bytecode", "locks", "kits", "results")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="trl-compat",
        description="Does this trl, transformers, accelerate and peft stack work? Run it and see.",
        epilog="Exit codes: 0 all as expected, 1 a surprise, 2 bad input, 3 could not tell.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"trl-compat {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND", parser_class=Parser)

    def command(name: str, target: str, summary: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        one.set_defaults(command=target)
        return one

    for group in (rehearse, gate, matrix, advice, explain, fixes, repros):
        group.add(command)

    source: dict[str, Any] = {
        "nargs": "?",
        "type": Path,
        "metavar": "RESULTS",
        "help": "a results file or its folder (default: the published results)",
    }
    show = command("show", "results:show", "print results")
    show.add_argument("results", **source)
    show.add_argument(
        "--format", choices=("table", "jsonl", "markdown", "junit", "bugs"), default="table"
    )

    report = command("report", "results:report", "write results as one HTML page")
    report.add_argument("results", **source)
    report.add_argument("--out", type=Path, default=Path("index.html"), metavar="FILE")

    merge = command("merge", "results:merge", "join the results of shards")
    merge.add_argument("results", nargs="+", type=Path, metavar="RESULTS")
    merge.add_argument("--out", type=Path, required=True, metavar="FILE")
    merge.add_argument(
        "--newest", action="store_true", help="where the files disagree, the newest run wins"
    )

    releases = command("releases", "upkeep:releases", "list or refresh the release catalogue")
    releases.add_argument("--refresh", action="store_true", help="ask the index for new releases")
    releases.add_argument(
        "--package", **many("NAME"), help="list its releases; with --refresh, add it"
    )

    clean = command("clean", "upkeep:clean", "show the cache, and free it")
    clean.add_argument(
        "--only", **many("PART"), choices=CACHE_PARTS, help=f"of: {', '.join(CACHE_PARTS)}"
    )
    clean.add_argument("--dry-run", action="store_true", help="only show it")
    return top
