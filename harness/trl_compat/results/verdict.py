"""Holds what was declared against what was measured. Pure functions: the exit code of `matrix`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping
from functools import lru_cache

import msgspec

from trl_compat.ranges import Ranges
from trl_compat.results.record import CaseInfo, Outcome, Result, Results, StackInfo
from trl_compat.stacks.stack import CORE

#: The outcomes of a case that ran to a definite end.
MEASURED: frozenset[Outcome] = frozenset({"pass", "bug", "blocked", "fail"})
#: The outcomes that leave the question open.
UNTOLD: frozenset[Outcome] = frozenset({"not-run", "flaky"})

#: The versions of the core packages, the case, the mode and the variant.
Failure = tuple[tuple[str, ...], str, str, str]


class Verdict(msgspec.Struct, frozen=True):
    #: Each unexpected result, with a sentence that says what is unexpected.
    surprises: list[tuple[Result, str]]
    #: The results that are `not-run` or `flaky`.
    untold: list[Result]
    counts: Counter[Outcome]

    @property
    def exit_code(self) -> int:
        if self.surprises:
            return 1
        return 3 if self.untold or not self.measured else 0

    @property
    def measured(self) -> int:
        return sum(self.counts[outcome] for outcome in MEASURED)


def judge(results: Results, known_failures: Container[Failure]) -> Verdict:
    stock = {result.key[:-1]: result for result in results.results if result.variant == "stock"}
    surprises = []
    for result in results.results:
        why = surprise(
            result,
            results.cases,
            results.stacks[result.stack],
            stock=stock.get(result.key[:-1]),
            known_failures=known_failures,
        )
        if why:
            surprises.append((result, why))
    return Verdict(
        surprises=surprises,
        untold=[result for result in results.results if result.outcome in UNTOLD],
        counts=Counter(result.outcome for result in results.results),
    )


def known_failures(published: Results) -> frozenset[Failure]:
    return frozenset(
        _failure(result, published.stacks[result.stack])
        for result in published.results
        if result.outcome == "fail"
    )


def surprise(
    result: Result,
    cases: Mapping[str, CaseInfo],
    stack: StackInfo,
    *,
    stock: Result | None,
    known_failures: Container[Failure],
) -> str:
    """One sentence on what is unexpected about `result`, or nothing if it is as expected.

    `stock` is the stock twin of a result with fixes on. `cases` holds the result's own case and,
    for `blocked`, the bug that struck first.
    """
    if result.outcome in UNTOLD:
        return ""
    if result.outcome == "unresolvable":
        return "" if stack.plan.in_grid else "The pins contradict each other."
    case = cases[result.case]
    if result.variant != "stock" and (why := _fault_of_fixes(result, cases, stock)):
        return why
    # With the fixes on, failing as stock is known to is no news.
    alike = [result, stock] if stock and stock.outcome == "fail" else [result]
    if result.outcome == "fail" and all(_failure(r, stack) not in known_failures for r in alike):
        return "It fails in a way that no known bug explains."
    if result.outcome == "bug" and not _declared(case, stack, result.mode):
        if result.mode not in case.strikes_in:
            return f"The bug strikes in {result.mode} mode, where it is declared not to."
        return f"The bug strikes outside its declared range ({case.strikes or 'nowhere'})."
    passed_on_stock = result.outcome == "pass" and result.variant == "stock"
    if passed_on_stock and _declared(case, stack, result.mode):
        return f"It passes inside the bug's declared range ({case.strikes})."
    return ""


def _fault_of_fixes(result: Result, cases: Mapping[str, CaseInfo], stock: Result | None) -> str:
    before = stock.outcome if stock else None
    if before == "pass" and result.outcome != "pass":
        return f"The fixes do harm: it passes on stock, and is '{result.outcome}' with them."
    if before == "bug" and result.outcome == "unsupported":
        return "The fixes do harm: it runs on stock, and is 'unsupported' with them."
    if result.variant != "fixed":
        # Only part of the fix layer was on, so a bug may be left on purpose.
        return ""
    if result.outcome == "bug" and cases[result.case].has_fix:
        return "Its fix does not cure it."
    if result.outcome == "blocked":
        blocker = cases.get(result.blocked_by)
        if blocker is None:
            return f"It is blocked by '{result.blocked_by}', which is not a declared bug."
        if blocker.has_fix:
            return f"The fix for {result.blocked_by} does not cure it: that bug struck first."
    return ""


def _failure(result: Result, stack: StackInfo) -> Failure:
    packages = stack.packages
    sources = stack.stack.sources if stack.stack else {}
    # `2.5.1+cpu` is 2.5.1 on another device, but a git or path install is only ever itself.
    versions = tuple(sources.get(name) or packages.get(name, "").partition("+")[0] for name in CORE)
    return (versions, result.case, result.mode, result.variant)


def _declared(case: CaseInfo, stack: StackInfo, mode: str) -> bool:
    if mode not in case.strikes_in:
        return False
    ranges, packages = _ranges(case.strikes), stack.packages
    return _holds(ranges, tuple((n, packages[n]) for n in ranges.packages if n in packages))


# Parsing versions would be most of the cost of judging, and a run holds few distinct ones.
_ranges = lru_cache(maxsize=1024)(Ranges)


@lru_cache(maxsize=16384)
def _holds(ranges: Ranges, versions: tuple[tuple[str, str], ...]) -> bool:
    return ranges.hold(dict(versions))
