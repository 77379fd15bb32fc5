"""How commands take pins, and how `check`, `suggest` and `bisect` answer."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any

from trl_compat.report.text import plain
from trl_compat.stacks.pins import Pins, read_pins


def pins_and_python(argument: str, chosen: str | None) -> tuple[Pins, str]:
    """The Python is the chosen one, else the one that the pins state, else this one."""
    pins = read_pins(argument, python=chosen or None)
    own = f"{sys.version_info.major}.{sys.version_info.minor}"
    for line in pins.left_out:
        print(f"Left out of the stack, and not tested: {plain(line)}", file=sys.stderr)
    return pins, chosen or pins.python or own


def answer(lines: Iterable[str], document: dict[str, Any], *, as_json: bool) -> None:
    text = json.dumps(document, indent=2) if as_json else "\n".join(map(plain, lines))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
