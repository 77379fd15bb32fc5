"""Runs chosen cases, and the team's own tests, on chosen stacks."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from trl_compat.files.cache import Cache
from trl_compat.gate.first_round import FirstRound, likeliest
from trl_compat.kit.cases import Case
from trl_compat.model.modes import Mode
from trl_compat.model.stack import Plan
from trl_compat.results.merge import assemble
from trl_compat.results.record import Result, Results
from trl_compat.runner import team_tests
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import measure
from trl_compat.runner.schedule import Listener, Schedule
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.runner.work import Options, Work
from trl_compat.runner.workers import Workers


class Place(NamedTuple):
    case: str
    mode: Mode
    variant: str

    @classmethod
    def of(cls, result: Result) -> Place:
        return cls(result.case, result.mode, result.variant)


class Meter(Listener, Protocol):
    #: The number of results expected.
    total: int


@dataclasses.dataclass
class Trials:
    case_set: CaseSet
    options: Options
    cache: Cache
    meter: Meter
    tests: Sequence[Path] = ()
    #: Set it to end the trial that is running, and to turn each later one into `not-run`.
    stop: threading.Event = dataclasses.field(default_factory=threading.Event)
    _workers: Workers | None = None

    @contextlib.contextmanager
    def keeping(self, plans: Sequence[Plan], cases: Sequence[Case]) -> Iterator[None]:
        """During the block, each of these stacks is imported once for all its trials."""
        self._workers = Workers(self.options, self.case_set, self.cache, self.stop)
        self._workers.keep(plans, cases)
        try:
            yield
        finally:
            self._workers.close()
            self._workers = None

    def run(
        self,
        plans: Sequence[Plan],
        places: Collection[Place],
        *,
        tests_in: Sequence[str] = (),
        fresh: bool = False,
        first_round: FirstRound | None = None,
    ) -> Results:
        """The results at those places, and those of all the team's tests in the variants named.

        With `first_round`, the plans are the new and the old one, and it chooses what each runs.
        """
        bundled = {place for place in places if place.case in self.case_set.cases}
        results = self._cases(plans, bundled, fresh, first_round)
        if first_round and first_round.stopped_early:
            return first_round.whole_pairs(results)
        own = set(places) - bundled
        # Run the whole suite even for one test, since a test may depend on earlier ones.
        for variant in dict.fromkeys([*tests_in, *(place.variant for place in own)]):
            suites = team_tests.Suites(
                self.case_set, self.options, self.cache, self.meter, self.stop
            )
            wanted = None if variant in tests_in else [p.case for p in own if p.variant == variant]
            results = joined(results, suites.run(results, plans, self.tests, variant, wanted))
        return results

    def withdraw(self, flaky: Results) -> None:
        """Keep a later run from reusing the pass that showed each of these to be flaky."""
        for result in flaky.results:
            case, info = self.case_set.cases.get(result.case), flaky.stacks[result.stack]
            if case and info.stack:
                work, machine = Work(info.plan, ()), flaky.runs[0].machine
                stack_run = StackRun(work, self.options, self.case_set, machine, lambda _: None)
                stack_run.open(info.stack, self.cache.results)
                stack_run.record(Cell(case, result.mode, result.variant), result, None)

    def _cases(
        self, plans: Sequence[Plan], places: set[Place], fresh: bool, first_round: FirstRound | None
    ) -> Results:
        ids = {place.case for place in places}
        cases = tuple(case for case in self.case_set.cases.values() if case.id in ids)
        options = dataclasses.replace(self.options, fresh=fresh or self.options.fresh)
        first = likeliest(cases, first_round.upgrade) if first_round else ()
        works = {plan.id: Work(plan, cases, first=first, only=frozenset(places)) for plan in plans}
        schedule = Schedule(
            list(works.values()), options, self.case_set, self.cache, (), self.meter
        )
        schedule.stop, schedule.repeating = self.stop, fresh
        self.meter.total += sum(len(stack_run.cells) for stack_run in schedule.stack_runs)
        if first_round and len(works) == 2:
            new, old = schedule.stack_runs
            first_round.watch(new, old, schedule.cases)
        results = measure(schedule, workers=self._workers)
        self.meter.total -= sum(len(one.cells) - len(one.results) for one in schedule.stack_runs)
        return results


def joined(first: Results, second: Results) -> Results:
    """Merge two sets of results. Where both have a result, the second's wins."""
    results = {result.key: result for result in (*first.results, *second.results)}
    cases, stacks = first.cases | second.cases, second.stacks | first.stacks
    return assemble([first, second], cases, stacks, results.values())
