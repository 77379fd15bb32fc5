"""Finds the results whose case or fixes have changed since they were measured."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from trl_compat.results.record import Result, Results
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.source_hashes import hashes_of
from trl_compat.runner.work import Work
from trl_compat.worker import variants

NO_HASH, CASE_CHANGED, FIXES_CHANGED = "with no hash", "of a changed case", "of changed fixes"
#: These cannot be measured again.
NO_LONGER_RUN = "of a case, mode or fix that is gone"


def stale(results: Results, case_set: CaseSet) -> Iterator[tuple[Result, str]]:
    """Each stale result, and why it is. Pins that do not resolve depend on no case."""
    hashes, modes = hashes_of(case_set), {id: c.modes for id, c in case_set.cases.items()}
    for result in results.results:
        if result.outcome == "unresolvable":
            continue
        packages, named = (
            results.stacks[result.stack].packages,
            variants.named_fixes(result.variant),
        )
        if result.mode not in modes.get(result.case, ()) or set(named) - case_set.fixes.keys():
            yield result, NO_LONGER_RUN
        elif not result.case_hash:
            yield result, NO_HASH
        elif result.case_hash != hashes.of_case(result.case):
            yield result, CASE_CHANGED
        elif result.fixes_hash != hashes.of_fixes(result.variant, packages):
            yield result, FIXES_CHANGED


def works_for(wanted: Iterable[Result], results: Results, case_set: CaseSet) -> list[Work]:
    """The work that measures just those results again, each on its own stack."""
    places: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for result in wanted:
        places[result.stack].add((result.case, result.mode, result.variant))
    works = []
    for stack, only in sorted(places.items()):
        cases = tuple(case_set.cases[id] for id in sorted({case for case, _, _ in only}))
        works.append(Work(results.stacks[stack].plan, cases, only=frozenset(only)))
    return works
