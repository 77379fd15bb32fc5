"""A job's two rehearsals side by side: its settings, its tokens, and a plot of its losses."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product, zip_longest
from typing import NamedTuple

from trl_compat.jobs import row_text
from trl_compat.jobs.changes import dtypes
from trl_compat.jobs.record import Row, Training
from trl_compat.jobs.row_changes import trained_on
from trl_compat.jobs.secrets import hide
from trl_compat.jobs.setting_changes import compared_settings
from trl_compat.jobs.verdict import JobVerdict

_MOST_ROWS, _MOST_TOKENS, _MOST_PAIRED = 4, 600, 64
#: The plot's frame, in the units of its `viewBox`.
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 390, 14, 170
_NONE = Training("")


class Setting(NamedTuple):
    name: str
    old: str
    new: str
    differs: bool


class Token(NamedTuple):
    text: str
    learnt: bool
    differs: bool


class Plot(NamedTuple):
    #: For the old and the new stack, the place of each finite loss.
    points: list[list[tuple[float, float]]]
    #: The labels of each axis, with their places.
    updates: list[tuple[float, int]]
    losses: list[tuple[float, str]]


@dataclass(frozen=True)
class SideBySide:
    """One call of `train`. A side that crashed before its end has nothing to show."""

    old: Training
    new: Training
    #: False if the team keeps its data out of reports.
    quotes: bool

    @property
    def sides(self) -> dict[str, Training]:
        return {"Old": self.old, "New": self.new}

    @property
    def has_both(self) -> bool:
        return _NONE not in (self.old, self.new)

    def settings(self) -> list[Setting]:
        """Those that differ come first."""
        found = [
            Setting(name, hide(old), hide(new), differs and self.has_both)
            for name, old, new, differs in compared_settings(self.old, self.new)
        ]
        for name, fact in {"weights": dtypes, "trained on": trained_on}.items():
            old, new = ("" if one is _NONE else fact(one) for one in (self.old, self.new))
            found.append(Setting(name, old, new, old != new and self.has_both))
        return sorted(found, key=lambda one: not one.differs)

    def rows(self) -> list[tuple[list[Token], list[Token]]]:
        """Rows that differ, each beside the likeliest to be the same example, or else the first."""
        if not self.quotes:
            return []
        old, new = self.old.rows, self.new.rows
        before, after = ({(row.ids, row.learnt) for row in rows} for rows in (old, new))
        gone = [row for row in old if (row.ids, row.learnt) not in after][:_MOST_PAIRED]
        come = [row for row in new if (row.ids, row.learnt) not in before][:_MOST_PAIRED]
        if not gone and not come:
            return [(_tokens(row), _tokens(row)) for row in new[:_MOST_ROWS]]
        partners = _partners(gone, come)
        alone: list[tuple[list[Token], list[Token]]] = [
            *((_tokens(row), []) for at, row in enumerate(gone) if at not in partners),
            *(([], _tokens(row)) for at, row in enumerate(come) if at not in partners.values()),
        ]
        shown = sorted(partners)[: _MOST_ROWS - bool(alone)]
        return [*(_marked(gone[at], come[partners[at]]) for at in shown), *alone][:_MOST_ROWS]

    def numbers(self) -> Iterator[list[str]]:
        """For each update: the old and the new loss, then the old and the new gradient."""
        series = (self.old.losses, self.new.losses, self.old.gradients, self.new.gradients)
        for values in zip_longest(*series):
            yield ["" if value is None else f"{value:.5g}" for value in values]

    def plot(self) -> Plot | None:
        series = (self.old.losses, self.new.losses)
        finite = [value for one in series for value in one if math.isfinite(value)]
        if not finite:
            return None
        # A difference in the last digits must not fill the plot.
        middle, spread = (max(finite) + min(finite)) / 2, max(finite) - min(finite)
        half = max(0.6 * spread, 0.01 * abs(middle), 1e-3)
        count = max(map(len, series))

        def x(update: int) -> float:
            return round(_LEFT + (_RIGHT - _LEFT) * (update + 0.5) / count, 1)

        def y(loss: float) -> float:
            return round(_BOTTOM - (_BOTTOM - _TOP) * (loss - middle + half) / (2 * half), 1)

        return Plot(
            [[(x(at), y(v)) for at, v in enumerate(one) if math.isfinite(v)] for one in series],
            [(x(at), at + 1) for at in range(0, count, math.ceil(count / 8))],
            [(y(loss), f"{loss:.4g}") for loss in (middle - half, middle, middle + half)],
        )


def side_by_side(verdict: JobVerdict) -> list[SideBySide]:
    old = verdict.old.trainings if verdict.old else []
    pairs = zip_longest(old, verdict.new.trainings, fillvalue=_NONE)
    return [SideBySide(before, after, verdict.quotes) for before, after in pairs]


def _partners(old: Sequence[Row], new: Sequence[Row]) -> dict[int, int]:
    """Pairs the most alike first. A dropped row shifts the others, so places decide only a tie."""
    before, after = ([Counter(pairwise(row.text)) for row in rows] for rows in (old, new))

    def distance(pair: tuple[int, int]) -> tuple[float, int]:
        a, b = before[pair[0]], after[pair[1]]
        return -(a & b).total() / max(1, (a | b).total()), abs(pair[0] - pair[1])

    found: dict[int, int] = {}
    for left, right in sorted(product(range(len(old)), range(len(new))), key=distance):
        if left not in found and right not in found.values():
            found[left] = right
    return found


def _marked(old: Row, new: Row) -> tuple[list[Token], list[Token]]:
    in_old, in_new = row_text.in_common(old, new)
    return _tokens(old, in_old), _tokens(new, in_new)


def _tokens(row: Row, common: set[int] | None = None) -> list[Token]:
    tokens = [
        Token(text.replace("\n", "\\n"), learnt, common is not None and at not in common)
        for at, (text, learnt) in enumerate(zip(row.text, row.learnt, strict=True))
    ]
    return _shortened(tokens)


def _shortened(tokens: Sequence[Token]) -> list[Token]:
    if len(tokens) <= _MOST_TOKENS:
        return list(tokens)
    edge, middle = _MOST_TOKENS // 2, tokens[_MOST_TOKENS // 2 : -_MOST_TOKENS // 2]
    learnt = sum(token.learnt for token in middle)
    text = f" … {len(middle)} more tokens, {learnt} of them trained on … "
    gap = Token(text, learnt == len(middle), any(token.differs for token in middle))
    return [*tokens[:edge], gap, *tokens[-edge:]]
