"""Compares results with what was declared, which decides the exit code of `matrix`. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache

import msgspec

from trl_compat.model.modes import never_tried
from trl_compat.model.outcomes import MEASURED, UNTOLD, Outcome
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE
from trl_compat.results.earlier import EarlierResults
from trl_compat.results.record import CaseInfo, Result, Results, StackInfo
from trl_compat.worker import variants

#: The versions of the core packages, the case, the mode and the variant.
Failure = tuple[tuple[str, ...], str, str, str]


class Verdict(msgspec.Struct, frozen=True):
    #: Each unexpected result, with a sentence that says what is unexpected.
    surprises: list[tuple[Result, str]]
    #: The results that are `not-run` or `flaky`.
    untold: list[Result]
    counts: Counter[Outcome]
    #: How many results have a published counterpart, and how many of those differ from it.
    compared: int = 0
    differing: int = 0

    @property
    def exit_code(self) -> int:
        if self.surprises:
            return 1
        return 3 if self.untold or not self.measured else 0

    @property
    def measured(self) -> int:
        return sum(self.counts[outcome] for outcome in MEASURED)


def judge(
    results: Results, known_failures: Container[Failure], earlier: EarlierResults | None = None
) -> Verdict:
    stock = {result.key[:-1]: result for result in results.results if result.variant == "stock"}
    surprises, agree = [], Counter[bool]()
    for result in results.results:
        stack = results.stacks[result.stack]
        if published := earlier.outcomes(result, stack) if earlier else []:
            agree[result.outcome in published] += 1
        why = surprise(
            result,
            results.cases,
            stack,
            stock=stock.get(result.key[:-1]),
            known_failures=known_failures,
            published=published,
        )
        if why:
            surprises.append((result, why))
    return Verdict(
        surprises=surprises,
        untold=[result for result in results.results if result.outcome in UNTOLD],
        counts=Counter(result.outcome for result in results.results),
        compared=agree.total(),
        differing=agree[False],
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
    published: Sequence[Outcome] = (),
) -> str:
    """One sentence on what is unexpected about `result`, or nothing if it is as expected.

    `stock` is the same result without fixes. `cases` holds the result's own case and, for
    `blocked`, the bug that struck first. `published` are the published outcomes for the same stack.
    """
    if result.outcome in UNTOLD:
        return ""
    if result.outcome == "unresolvable":
        return "" if stack.plan.in_grid else "The pins contradict each other."
    case = cases[result.case]
    if result.variant != "stock" and (
        why := harm(result, cases, stock) or _left_uncured(result, cases)
    ):
        return why
    # A failure with the fixes on is expected if it is a known failure on stock.
    alike = [result, stock] if stock and stock.outcome == "fail" else [result]
    if result.outcome == "fail" and all(_failure(r, stack) not in known_failures for r in alike):
        return "It fails in a way that no known bug explains."
    undeclared = never_tried(result.mode, case.strikes_in, case.clear_in)
    if result.outcome == "bug" and not undeclared and not declared(case, stack, result.mode):
        if result.mode not in case.strikes_in:
            return f"The bug strikes in {result.mode} mode, where it is declared not to."
        return f"The bug strikes outside its declared range ({case.strikes or 'nowhere'})."
    passed_on_stock = result.outcome == "pass" and result.variant == "stock"
    if passed_on_stock and declared(case, stack, result.mode):
        return f"It passes inside the bug's declared range ({case.strikes})."
    return _wrong_fix_range(result, case, stack) or _contradiction(result, published)


def harm(result: Result, cases: Mapping[str, CaseInfo], stock: Result | None) -> str:
    """How the fixes made a result worse than on stock, or nothing."""
    before = stock.outcome if stock else None
    if result.outcome in UNTOLD:
        return ""
    if before == "pass" and result.outcome != "pass":
        return f"The fixes do harm: it passes on stock, and is '{result.outcome}' with them."
    if before == "bug" and result.outcome == "unsupported":
        return "The fixes do harm: it runs on stock, and is 'unsupported' with them."
    # A GPU does not give the same numbers twice.
    if stock and before == "pass" and result.device == "cpu":
        alone = cases.get(result.variant.removeprefix(variants.ONLY))
        keeps_numbers = result.variant == "default" or (alone and not alone.numerics)
        if keeps_numbers and result.fingerprint != stock.fingerprint:
            return "The fixes do harm: they change the numbers of a run that already worked."
    return ""


def _left_uncured(result: Result, cases: Mapping[str, CaseInfo]) -> str:
    def fix_is_on(id: str) -> bool:
        bug = cases[id]
        works_here = bug.has_fix and result.mode not in bug.stands_down_in
        return works_here and variants.includes(result.variant, id, numerics=bug.numerics)

    if result.outcome == "bug" and fix_is_on(result.case):
        return "Its fix does not cure it."
    if result.outcome == "blocked":
        if result.blocked_by not in cases:
            return f"It is blocked by '{result.blocked_by}', which is not a declared bug."
        if fix_is_on(result.blocked_by):
            return f"The fix for {result.blocked_by} does not cure it: that bug struck first."
    return ""


def _wrong_fix_range(result: Result, case: CaseInfo, stack: StackInfo) -> str:
    if not case.fix_when or result.variant != "stock" or result.mode not in case.strikes_in:
        return ""
    if result.outcome == "bug" and not applies(case, stack):
        return f"The gate of its fix ({case.fix_when}) is too narrow: the bug strikes outside it."
    if result.outcome == "pass" and applies(case, stack):
        return f"The gate of its fix ({case.fix_when}) is too wide: it passes on stock inside it."
    return ""


def _contradiction(result: Result, published: Sequence[Outcome]) -> str:
    # A difference that a new fix or a new repro explains is no surprise.
    cured = result.outcome == "pass" and result.variant != "stock"
    explained = result.outcome == "blocked" and "fail" in published
    if not published or result.outcome in published or cured or explained:
        return ""
    return f"It is '{result.outcome}', and '{published[0]}' in the published results."


def _failure(result: Result, stack: StackInfo) -> Failure:
    packages = stack.packages
    sources = stack.stack.sources if stack.stack else {}
    # `2.5.1+cpu` is 2.5.1 on another device, but a git or path install is only ever itself.
    versions = tuple(sources.get(name) or packages.get(name, "").partition("+")[0] for name in CORE)
    return (versions, result.case, result.mode, result.variant)


def declared(case: CaseInfo, stack: StackInfo, mode: str) -> bool:
    """Whether the bug is declared to strike this stack, in this mode."""
    return mode in case.strikes_in and _ranges(case.strikes).hold(stack.packages)


def applies(case: CaseInfo, stack: StackInfo) -> bool:
    """Whether the bug's fix applies to this stack."""
    return fixed_in(case).hold(stack.packages)


def fixed_in(case: CaseInfo) -> Ranges:
    """The versions that the bug's fix applies to. None, if it has no fix."""
    return _ranges(case.fix_when or case.strikes if case.has_fix else "")


_ranges = lru_cache(maxsize=1024)(Ranges)
