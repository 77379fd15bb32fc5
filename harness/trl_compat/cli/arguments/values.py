"""Kinds of option that several commands take."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from typing import Any

#: Adds a command, given its name, the `module:function` of `cli` that runs it, and a summary.
Command = Callable[[str, str, str], argparse.ArgumentParser]
THOROUGH = "also all pairs of options and all families of model"


def many(metavar: str) -> dict[str, Any]:
    return {"action": "extend", "nargs": "+", "default": [], "metavar": metavar}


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
