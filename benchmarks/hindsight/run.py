"""Runs the contracts on both sides of each fix, and prints what they caught."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import measure, stock_runs
from benchmarks.hindsight.bugs import Bug
from benchmarks.hindsight.counting import Tally, headline, share, tally
from trl_compat.gate.trials import Place, Trials, joined
from trl_compat.model.outcomes import FAILED
from trl_compat.model.stack import Plan
from trl_compat.report.text import one_line
from trl_compat.results import file
from trl_compat.results.record import Result, Results
from trl_compat.runner.case_set import CaseSet

Wanted = Mapping[Bug, Sequence[Place]]


def shares(
    halves: Mapping[str, list[Bug]], *, jobs: int, dry_run: bool, out: Path, everything: bool
) -> bool:
    """False if a result that could have been a catch is missing.

    Without `everything`, a bug that has `likely` contracts runs only those. That can only lower
    the share.
    """
    case_set = CaseSet()
    wanted = {bug: places_for(bug, case_set) for bugs in halves.values() for bug in bugs}
    if not everything:
        wanted = {bug: _likely(bug, places) for bug, places in wanted.items()}
    if dry_run:
        _preview(wanted)
        return True
    # A failure is run twice, so that one that comes and goes is not taken for a catch.
    with stock_runs.running(case_set, jobs=jobs, repeats=1) as trials:
        tallies, results = on_both_sides(wanted, trials)
    file.write(results, out / "hindsight.json")
    for one in tallies.values():
        _print_bug(one)
    print(f"\nThe evidence is in {out / 'hindsight.json'}. The labels are model-labelled.")
    groups = dict(halves)
    if len(groups) > 1:
        groups["all"] = list(wanted)
    for name, bugs in groups.items():
        _print_shares(name, [tallies[bug] for bug in bugs])
    return all(one.state != "unfinished" for one in tallies.values())


def places_for(bug: Bug, case_set: CaseSet) -> list[Place]:
    # A repro's test may be declared a contract too. It was written for its bug, so it is left out.
    of_repros = {case.file for case in case_set.known}
    general = [case for case in case_set.select(thorough=True) if case.file not in of_repros]
    chosen = stock_runs.contracts(general, bug.trainers, bug.mode)
    return [Place(case.id, bug.mode, "stock") for case in chosen]


def _likely(bug: Bug, places: Sequence[Place]) -> list[Place]:
    globs = ("*",) if bug.likely is None else bug.likely
    return [place for place in places if any(fnmatchcase(place.case, one) for one in globs)]


def on_both_sides(wanted: Wanted, trials: Trials) -> tuple[dict[Bug, Tally], Results]:
    def run(needs: Iterable[tuple[Plan, Sequence[Place]]]) -> list[Results]:
        return [trials.run([plan], places) for plan, places in _by_stack(needs).items()]

    first = run((bug.plan(bug.before), places) for bug, places in wanted.items())
    before = {bug: _found(first, bug.plan(bug.before), places) for bug, places in wanted.items()}
    failed = {bug: [Place.of(r) for r in before[bug] if r.outcome in FAILED] for bug in wanted}
    second = run((bug.plan(bug.after), places) for bug, places in failed.items())
    after = {bug: _found(second, bug.plan(bug.after), places) for bug, places in failed.items()}
    results = functools.reduce(joined, second + first, Results([], {}, {}, [], {}))
    return {bug: tally(bug, before[bug], after[bug], results.evidence) for bug in wanted}, results


def _by_stack(needs: Iterable[tuple[Plan, Sequence[Place]]]) -> dict[Plan, set[Place]]:
    """Each stack once, with all that any bug needs of it."""
    merged = defaultdict[Plan, set[Place]](set)
    for plan, places in needs:
        merged[plan].update(places)
    return {plan: places for plan, places in merged.items() if places}


def _found(runs: Sequence[Results], plan: Plan, places: Sequence[Place]) -> list[Result]:
    results = (result for run in runs for result in run.results)
    return [r for r in results if r.stack == plan.id and Place.of(r) in places]


def _preview(wanted: Wanted) -> None:
    """Names no bug, so that it can be run while a half is still set aside."""
    pairs = {(bug.plan(bug.before), bug.plan(bug.after)) for bug in wanted}
    others = Counter(
        move
        for before, after in pairs
        for name, move in stock_runs.differences(before, after).items()
        if name != "trl"
    )
    measure.show("Stacks that resolve", str(len({plan for pair in pairs for plan in pair})))
    for move, count in sorted(others.items()):
        measure.show(f"Besides trl, {move}", f"{count} of {len(pairs)} pairs")
    stacks = _by_stack((bug.plan(bug.before), places) for bug, places in wanted.items())
    found = f"{sum(map(len, stacks.values()))} on {len(stacks)} stacks"
    measure.show("Contracts to run or reuse before the fixes", found)


def _print_bug(one: Tally) -> None:
    bug = one.bug
    print(f"\n{bug.id}: {one.state}\n  {bug.summary}")
    print(f"  trl {bug.before} -> {bug.after}, {bug.mode}: {one.ran} contracts ran, ", end="")
    print(f"{len(one.failures)} failed, {sum(f.flipped for f in one.failures)} of them flipped")
    for failure in one.failures:
        if failure.flipped:
            kind = "flipped, matches the label" if failure.matches_label else "flipped, not counted"
        elif failure.matches_label:
            kind = f"matches the label, but '{failure.after}' after the fix"
        else:
            continue
        print(f"    {failure.before.case} ({kind}): {one_line(headline(failure.before), 300)}")
    for outcome, count in Counter(result.outcome for result in one.unanswered).items():
        first = next(result for result in one.unanswered if result.outcome == outcome)
        print(f"    {count} {outcome}, such as {first.case}: {one_line(first.reason, 300)}")


def _print_shares(name: str, tallies: Sequence[Tally]) -> None:
    measure.show(f"Caught in {name}", share(tallies))
    measure.show("  of the bugs that had no repro", share([t for t in tallies if not t.bug.repro]))
    measure.show("  of the silent bugs", share([t for t in tallies if t.bug.silent]))
    states = Counter(one.state for one in tallies)
    for state, why in (("unlabelled", "flips and no label"), ("unfinished", "results missing")):
        if states[state]:
            measure.show(f"  counted as missed, with {why}", str(states[state]))
