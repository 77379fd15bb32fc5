"""Kinds of option that several commands take."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable
from typing import Any

from trl_compat.model import modes

#: Adds a command, given its name, the `module:function` of `cli` that runs it, and a summary.
Command = Callable[[str, str, str], argparse.ArgumentParser]
THOROUGH = "also all pairs of options and all families of model"


def many(metavar: str) -> dict[str, Any]:
    return {"action": "extend", "nargs": "+", "default": [], "metavar": metavar}


def add_modes(option: Callable[..., object], summary: str) -> None:
    """`--mode`, which takes several. `Parser` hands them to argparse one at a time."""
    option(
        "--mode",
        dest="modes",
        action="append",
        default=[],
        choices=modes.NAMES,
        metavar="MODE",
        help=f"one or more of {', '.join(modes.NAMES)}; {summary}",
    )


class Parser(argparse.ArgumentParser):
    """With `nargs`, `check --mode ddp requirements.txt` would take the file for a mode."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if args and any(action.dest == "modes" for action in self._actions):
            args = list(_one_mode_a_flag(args))
        return super().parse_known_args(args, namespace)


def _one_mode_a_flag(words: Iterable[str]) -> list[str]:
    """`--mode a b` and `--mode a,b` become `--mode=a --mode=b`."""
    spread: list[str] = []
    for word in words:
        last, names = spread[-1] if spread else "", word.removeprefix("--mode=").split(",")
        is_value = word.startswith("--mode=") or last.partition("=")[0] == "--mode"
        if is_value and set(names) <= set(modes.NAMES):
            spread[len(spread) - (last == "--mode") :] = [f"--mode={name}" for name in names]
        else:
            spread.append(word)
    return spread


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(text)

    return parse


def seconds(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError("give a number of seconds above 0, such as 90")
    return float(text)


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write I/N with I from 1 to N, such as 2/8")
    return int(match[1]), int(match[2])
