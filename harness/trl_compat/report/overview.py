"""The trl by transformers grid, as the page shows it before any script has run.

`templates/views/grid.js` redraws it under filters, from the tables in this module.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from trl_compat.model.outcomes import MEASURED, OUTCOMES, UNTOLD, Outcome
from trl_compat.model.ranges import Ranges
from trl_compat.model.trainers import TRAINERS
from trl_compat.report import wording
from trl_compat.report.grid import Grid, natural
from trl_compat.results.compare import cause
from trl_compat.results.record import Result, Results

#: With more rows or columns than these, patch releases are joined into their minor.
MOST_ROWS, MOST_COLUMNS = 30, 16
#: A cell in which fewer cases ran is drawn hollow: it is no verdict on the whole stack.
ENOUGH_CASES = 10
#: A cell in which nothing was measured shows the first of these outcomes that it has.
UNMEASURED: tuple[Outcome, ...] = ("flaky", "not-run", "unresolvable", "unsupported")
AXES = ("trl", "transformers")


class Level(NamedTuple):
    """How much of a cell is broken."""

    state: str
    #: The least share of its measured results that pass.
    share: float
    #: `{}` is replaced by the number of causes.
    mark: str


#: A cell has the first level whose share it reaches.
LEVELS = (
    Level("clean", 1, "✓"),
    Level("some", 0.6, "{}"),
    Level("most", 1e-9, "!{}"),
    Level("all", 0, "!!{}"),
)
#: For a cell in which most of the known bugs are inferred from their ranges, and were not run.
INFERRED = Level("inferred", 0, "≈{}")
#: A cell is a shade darker for each of these that its number of causes reaches.
HEATS = (1, 6, 15, 20, 25)
#: The sign of each way in which something is known.
CERTAINTIES = {"measured": "●", "inferred": "≈", "unknown": "?", "never tried": "○", "absent": "∅"}


class Square(NamedTuple):
    #: The state of a level, or the outcome of a cell in which nothing was measured.
    state: str
    mark: str
    sentence: str
    thin: bool = False
    heat: int | None = None


class Overview:
    def __init__(self, results: Results, grid: Grid) -> None:
        exact = {s: [grid.version(s, name) for name in AXES] for s in grid.stacks}
        rows, columns = ({place[side] for place in exact.values()} for side in (0, 1))
        self.by_minor = len(rows) > MOST_ROWS or len(columns) > MOST_COLUMNS
        name = minor if self.by_minor else str
        places = {stack: (name(trl), name(other)) for stack, (trl, other) in exact.items()}
        self.rows = newest_first(row for row, _ in places.values())
        self.columns = newest_first(column for _, column in places.values())
        self._cells: dict[tuple[str, ...], list[Result]] = defaultdict(list)
        for result in results.results:
            self._cells[(*places[result.stack], result.variant)].append(result)
        self._enough = min(ENOUGH_CASES, len(grid.cases))
        self._cases = results.cases
        ranges = {id: Ranges(results.cases[id].strikes) for id in grid.cases}
        ranges = {id: one for id, one in ranges.items() if one.specifiers}
        #: For each stack, the trainers that its trl does not have.
        self.lacks = {stack: _lacking(results.stacks[stack].packages) for stack in grid.stacks}
        #: For each stack, the bugs whose declared range takes it in.
        self.declared = {
            stack: [
                id
                for id, one in ranges.items()
                if one.hold(packages)
                and not {self._cases[id].trainer, *self._cases[id].also} <= {*self.lacks[stack]}
            ]
            for stack, packages in ((s, results.stacks[s].packages) for s in grid.stacks)
        }

    def square(self, row: str, column: str, variant: str) -> Square | None:
        results = self._cells.get((row, column, variant))
        return self._square(results, variant) if results else None

    def _inferred(self, results: Sequence[Result], variant: str) -> int:
        """How many bugs are declared to strike a cell's stacks, and not told of by its results."""
        ran = [one for one in results if one.outcome in MEASURED]
        told = {one.case for one in results if one.outcome == "unsupported"}
        told |= {name for one in ran for name in (one.case, one.blocked_by)}
        bugs = {id for stack in {one.stack for one in ran} for id in self.declared[stack]} - told
        fixed = {id for id in bugs if self._cases[id].has_fix and variant != "stock"}
        return len(
            bugs - {id for id in fixed if variant == "fixed" or not self._cases[id].numerics}
        )

    def _square(self, results: Sequence[Result], variant: str) -> Square:
        measured = [result for result in results if result.outcome in MEASURED]
        if not measured:
            outcome = next(one for one in UNMEASURED if any(r.outcome == one for r in results))
            mark = OUTCOMES[outcome]
            return Square(outcome, mark.symbol, f"{outcome}: {mark.meaning}")
        broken = [result for result in measured if result.outcome != "pass"]
        causes, passed = len({cause(result) for result in broken}), len(measured) - len(broken)
        inferred = self._inferred(results, variant)
        untold = sum(result.outcome in UNTOLD for result in results)
        thin = len({result.case for result in measured}) < self._enough
        level = next(level for level in LEVELS if passed >= level.share * len(measured))
        breaks_a_contract = any(self._cases[one.case].kind == "contract" for one in broken)
        if inferred > causes and not (level.mark.startswith("!") and breaks_a_contract):
            level = INFERRED
        said = [
            f"{passed} of {len(measured)} pass",
            wording.counted(causes, "cause") * bool(causes),
            f"{wording.counted(inferred, 'more bug')} inferred from ranges" * bool(inferred),
            f"{untold} could not tell" * bool(untold),
            "few cases" * thin,
        ]
        return Square(
            level.state,
            level.mark.format(causes + inferred) + "?" * bool(untold),
            ", ".join(filter(None, said)),
            thin and level != INFERRED,
            sum(causes + inferred >= least for least in HEATS),
        )


def minor(version: str) -> str:
    """`0.9` for `0.9.6`. A git or path install keeps its full version and revision."""
    match = re.match(r"\d+\.\d+", version)
    return match[0] if match and "@" not in version else version


def newest_first(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=natural, reverse=True)


def _lacking(packages: Mapping[str, str]) -> list[str]:
    if "trl" not in packages:
        return []
    return [name for name, trainer in TRAINERS.items() if not trainer.releases.hold(packages)]
