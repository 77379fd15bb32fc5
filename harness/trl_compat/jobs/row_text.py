"""Rows as one line of text, with what is learnt and what differs marked."""

from __future__ import annotations

from collections.abc import Collection
from difflib import SequenceMatcher
from itertools import groupby

from trl_compat.jobs.record import Row

LEGEND = "⟦trained on⟧ «differs»"
#: Of a longer stretch of like tokens, so many are shown at each end.
_EDGE = 8


def side_by_side(old: Row, new: Row) -> tuple[tuple[str, str], ...]:
    in_old, in_new = in_common(old, new)
    return ("Old", show(old, in_old)), ("New", show(new, in_new)), ("Marks", LEGEND)


def in_common(old: Row, new: Row) -> tuple[set[int], set[int]]:
    """The positions, in each row, of the tokens that the other has too."""
    before, after = (list(zip(row.ids, row.learnt, strict=True)) for row in (old, new))
    same = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    # A token or two in common is chance, and would cut the marks into pieces.
    blocks = [b for b in same if b.size > 3 or b.a == b.b]
    in_old = {block.a + step for block in blocks for step in range(block.size)}
    in_new = {block.b + step for block in blocks for step in range(block.size)}
    return in_old, in_new


def show(row: Row, common: Collection[int] | None = None) -> str:
    def state(at: int) -> tuple[bool, bool]:
        return row.learnt[at], common is not None and at not in common

    parts = []
    for learnt, stretch in groupby(range(len(row.ids)), lambda at: row.learnt[at]):
        inner = ""
        for (_, differs), positions in groupby(stretch, state):
            pieces = [row.text[at].replace("\n", "\\n") for at in positions]
            if len(pieces) > 3 * _EDGE:
                pieces[_EDGE:-_EDGE] = [f" …{len(pieces) - 2 * _EDGE} more… "]
            inner += f"«{''.join(pieces)}»" if differs else "".join(pieces)
        parts.append(f"⟦{inner}⟧" if learnt else inner)
    return "".join(parts)
