"""Hands Python's regular expressions and limits to the page's script, so that it has no copies."""

from __future__ import annotations

import re
from types import ModuleType

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
#: An escape, a class of characters, or what JavaScript spells in another way.
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\s+", re.DOTALL)
_SPELLINGS = {"(?P<": "(?<", r"\A": r"(?<![\s\S])", r"\Z": r"(?![\s\S])"}


def pattern(original: re.Pattern[str] | str, flags: int = 0) -> dict[str, str]:
    """The arguments of JavaScript's `RegExp`. The script compiles each object with these keys."""
    compiled = re.compile(original, flags) if isinstance(original, str) else original

    def translated(piece: re.Match[str]) -> str:
        if piece[0].startswith("(?P="):
            return rf"\k<{piece[0][4:-1]}>"
        if piece[0].isspace() and compiled.flags & re.VERBOSE:
            return ""
        return _SPELLINGS.get(piece[0], piece[0])

    source = _PIECE.sub(translated, re.sub(r"^\(\?[imsx]+\)", "", compiled.pattern))
    return {"regex": source, "flags": "".join(v for k, v in _FLAGS.items() if compiled.flags & k)}


def constants(module: ModuleType, names: str) -> dict[str, object]:
    """These constants of a module, by their names without a leading underscore."""
    return {name.lstrip("_"): _as_data(getattr(module, name)) for name in names.split()}


def _as_data(value: object) -> object:
    if isinstance(value, re.Pattern):
        return pattern(value)
    return sorted(value) if isinstance(value, set | frozenset) else value
