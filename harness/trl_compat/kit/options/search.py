"""Chooses rows of settings to try, and shrinks a row that fails to the settings that make it."""

from __future__ import annotations

import importlib.util
import itertools
from collections.abc import Callable, Iterable, Sequence

from trl_compat.kit.options.failures import is_refusal, named_in
from trl_compat.kit.options.fields import Setting

#: Settings of different options, which are tried together.
Row = frozenset[Setting]

#: With so many failing sets the trainer is broken as a whole, and the search stops.
_MOST_FAILURES = 10


class PairsLibrary:
    """A need. `trl-compat` copies the library in beside the kit, but plain pytest does not."""

    def unmet(self, trainer: str) -> str:
        found = importlib.util.find_spec("allpairspy")
        return "" if found else "allpairspy is not installed. Run: pip install allpairspy"


def singles(settings: Iterable[Setting]) -> list[Row]:
    return [frozenset([one]) for one in settings]


def pairs(some: Iterable[Setting], others: Iterable[Setting]) -> list[Row]:
    both = itertools.product(some, others)
    return list(dict.fromkeys(frozenset(pair) for pair in both if pair[0].name != pair[1].name))


def rows_of_all_pairs(settings: Iterable[Setting]) -> list[Row]:
    """Rows in which any two options meet with each of their values, the default among them."""
    from allpairspy import AllPairs

    values: dict[str, list[Setting | None]] = {}
    for one in sorted(settings):
        values.setdefault(one.name, [None]).append(one)
    # The library needs the fewest rows when the options with the most values come first.
    factors = sorted(values.values(), key=lambda levels: -len(levels))
    if len(factors) < 2:
        return []
    return [frozenset(filter(None, row)) for row in AllPairs(factors)]


class Search:
    """Runs `check` on rows, and keeps the smallest sets of settings that it raises for."""

    def __init__(self, check: Callable[[Row], object], *, goes_on: bool = True) -> None:
        """Without `goes_on`, the first failure is raised as it is."""
        self._check, self._goes_on = check, goes_on
        self._errors: dict[Row, Exception | None] = {}
        self.failed: dict[Row, Exception] = {}
        self.refused: dict[Row, Exception] = {}

    def cover(self, wanted: Sequence[Row], first: Iterable[Row] = ()) -> None:
        """Try the `first` rows, then others until each wanted set has passed or is known not to."""
        for row in first:
            self._settle(self._without_known(row))
        while len(self.failed) < _MOST_FAILURES:
            passed = [row for row, error in self._errors.items() if error is None]
            left = [one for one in wanted if not any(one <= row for row in passed)]
            row = self._joined(left)
            if not row:
                return
            self._settle(row)

    def _known(self, row: Row) -> Row | None:
        return next((bad for bad in (*self.failed, *self.refused) if bad <= row), None)

    def _without_known(self, row: Row) -> Row:
        while bad := self._known(row):
            # Each is dropped in some of the rows, so that both meet the other options.
            row -= {sorted(bad)[len(self._errors) % len(bad)]}
        return row

    def _joined(self, wanted: Iterable[Row]) -> Row:
        """One row with as many of these as fit together."""
        row: Row = frozenset()
        for one in wanted:
            larger = row | one
            if len({setting.name for setting in larger}) == len(larger) and not self._known(larger):
                row = larger
        return row

    def _settle(self, row: Row) -> None:
        """Try a row, and again without what it fails for, until the rest of it passes."""
        while row and len(self.failed) < _MOST_FAILURES and self._error(row):
            smallest = self._shrunk(row)
            error = self._error(smallest)
            assert error is not None
            (self.refused if self._is_refused(smallest) else self.failed)[smallest] = error
            row = self._without_known(row)

    def _error(self, row: Row) -> Exception | None:
        if row not in self._errors:
            try:
                self._check(row)
                self._errors[row] = None
            except Exception as error:
                if not row or not (self._goes_on or is_refusal(error, row)):
                    raise  # With no setting at all, the options are not at fault.
                self._errors[row] = error
        return self._errors[row]

    def _is_refused(self, row: Row) -> bool:
        error = self._error(row)
        return error is not None and is_refusal(error, row)

    def _shrunk(self, row: Row) -> Row:
        """A part of the row that raises, and from which no setting can be dropped."""
        error = self._error(row)
        named = frozenset(one for one in row if error and named_in(error, one))
        if named and self._error(named):
            row = named
        size = len(row)
        while True:
            size, before = max(1, size // 2), row
            ordered = sorted(row)
            for start in range(0, len(ordered), size):
                rest = row - set(ordered[start : start + size])
                if (rest or not self._is_refused(row)) and self._error(rest):
                    row = rest
            if size == 1 and row == before:
                return row
