"""Source that is edited by the positions of its nodes, so that comments and layout are kept."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable

#: A start, an end, and what replaces the bytes between them.
Edit = tuple[int, int, str]
Placed = ast.stmt | ast.expr | ast.arg


class Text:
    def __init__(self, source: str) -> None:
        self.tree = ast.parse(source)
        self.bytes = f"{source}\n".encode()  # Columns count bytes.
        self._lines = [0, *itertools.accumulate(map(len, self.bytes.splitlines(keepends=True)))]

    def start(self, node: Placed) -> int:
        return self._lines[node.lineno - 1] + node.col_offset

    def end(self, node: Placed) -> int:
        return self._lines[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def before(self, node: Placed) -> int:
        """The start of its first line, or of the comments and blank lines above that."""
        line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
        while line and self.bytes[self._lines[line - 1] : self._lines[line]].strip()[:1] in b"#":
            line -= 1
        return self._lines[line]

    def after(self, node: Placed) -> int:
        """The end of its last line."""
        return self._lines[node.end_lineno or 0]

    def edited(self, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
        """An edit inside another is passed over."""
        parts = []
        for first, last, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
            if first >= start:
                parts += [self.bytes[start:first], new.encode()]
                start = last
        return b"".join([*parts, self.bytes[start:end]]).decode()
