"""Makes text from logs and users safe to show: no escapes, controls or reordering."""

from __future__ import annotations

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Controls, bidirectional overrides, and the code points that UTF-8 or XML cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def plain(text: str) -> str:
    """Lines and tabs are kept, colours are dropped, and any other control is spelled out."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def web_address(text: str) -> str:
    """`text` if it is safe to link to, else nothing: a `javascript:` link would run on a click."""
    return text if re.fullmatch(r"https?://[\w.~:/?#@!$&+,;=%-]+", text, re.ASCII) else ""
