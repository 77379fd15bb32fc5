"""What measured results show of each bug's declared range and of its fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from trl_compat.model.modes import never_tried
from trl_compat.results.record import Result, Results
from trl_compat.results.verdict import declared, fixed_in, harm
from trl_compat.worker import variants


@dataclass
class Verification:
    #: Stock results in which the bug struck.
    struck: list[Result] = field(default_factory=list)
    #: Results that contradict its declared range.
    against: list[Result] = field(default_factory=list)
    #: Passes with its fix on where stock was struck, by variant: `alone`, `default` or `fixed`.
    cured: dict[str, list[Result]] = field(default_factory=dict)
    #: Results in which it struck although its fix was on.
    uncured: list[Result] = field(default_factory=list)
    #: Results of other cases that passed with its fix on. Where the bug stops every case, none
    #: of them can have passed on stock.
    unharmed: list[Result] = field(default_factory=list)
    #: Results of any case that got worse under a set of fixes that included this one.
    harmed: list[Result] = field(default_factory=list)

    @property
    def confirmed(self) -> bool:
        """The bug was seen, and nothing that was measured contradicts its range."""
        return bool(self.struck) and not self.against

    @property
    def verified(self) -> bool:
        """The bug struck on stock and passed on fixed, and other cases ran with no harm."""
        shown = self.confirmed and "fixed" in self.cured and bool(self.unharmed)
        return shown and not self.uncured and not self.harmed


def verify(results: Results) -> dict[str, Verification]:
    """For each repro that `results.cases` declares."""
    cases = results.cases
    found = {id: Verification() for id, case in cases.items() if case.kind == "repro"}
    stock = {result.key[:-1]: result for result in results.results if result.variant == "stock"}
    with_fixes: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results.results:
        if result.variant != "stock" and result.outcome != "unresolvable":
            with_fixes[result.stack, result.variant].append(result)
        if result.case not in found or result.outcome not in ("pass", "bug"):
            continue
        own = found[result.case]
        inside = declared(cases[result.case], results.stacks[result.stack], result.mode)
        case = cases[result.case]
        if never_tried(result.mode, case.strikes_in, case.clear_in):
            continue  # Its declaration says nothing of this mode.
        if result.outcome == "bug" and not inside:
            own.against.append(result)
        if result.variant == "stock" and (result.outcome == "bug" or inside):
            (own.struck if result.outcome == "bug" else own.against).append(result)

    fix_ranges = {id: fixed_in(cases[id]) for id in found}
    locks = {stack: results.stacks[stack].packages for stack, _ in with_fixes}
    applying = {
        stack: [id for id in fix_ranges if fix_ranges[id].hold(lock)]
        for stack, lock in locks.items()
    }
    for (stack, variant), group in with_fixes.items():
        on = [
            id
            for id in applying[stack]
            if variants.includes(variant, id, numerics=cases[id].numerics)
        ]
        for result in group:
            before = stock.get(result.key[:-1])
            harmful = harm(result, cases, before)
            for id in on:
                if result.mode not in cases[id].stands_down_in:
                    _note(found[id], id, result, before, bool(harmful))
    return found


def sufficient_sample(runs: Sequence[Result], repros: Container[str]) -> list[Result]:
    """A subset of one stack's results that gives the same `confirmed` and `verified`."""
    stock = {(run.case, run.mode, run.device): run for run in runs if run.variant == "stock"}
    kept = {
        place: run
        for place, run in stock.items()
        if run.outcome in ("pass", "bug") and run.case in repros
    }
    with_fixes = []
    #: Each fix needs a pass of a case that is not its own repro, so two cases serve them all.
    passed: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        if run.variant == "stock":
            continue
        before = stock.get(place := (run.case, run.mode, run.device))
        was = before.outcome if before else None
        if run.outcome == "pass":
            other_numbers = before and was == "pass" and before.fingerprint != run.fingerprint
            plain = was != "bug" and (run.variant == "fixed" or not other_numbers)
            if plain and len(passed[run.variant]) > 1:
                continue
            if plain:
                passed[run.variant].add(run.case)
        elif run.outcome != "bug" and was not in ("pass", "bug"):
            continue
        with_fixes.append(run)
        if before:
            kept[place] = before
    return [*kept.values(), *with_fixes]


def _note(own: Verification, id: str, result: Result, before: Result | None, harmful: bool) -> None:
    was = before.outcome if before else None
    if harmful:
        own.harmed.append(result)
    elif result.case != id:
        if result.outcome == "pass":
            own.unharmed.append(result)
    elif result.outcome == "bug":
        own.uncured.append(result)
    elif (was, result.outcome) == ("bug", "pass"):
        among = "alone" if result.variant.startswith(variants.ONLY) else result.variant
        own.cured.setdefault(among, []).append(result)
