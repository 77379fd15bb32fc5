"""A gate's first round: the new stack leads, and the old one runs only what the verdict needs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from datetime import date

import msgspec

from trl_compat.gate.findings import Finding, judge
from trl_compat.gate.upgrade import Upgrade
from trl_compat.kit.cases import Case
from trl_compat.results.compare import IGNORED, Pair, classify
from trl_compat.results.record import CaseInfo, Result, Results
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.settings.pyproject import Settings

#: A changed cause may turn out to be no change, once the bug in front of it is fixed.
_CERTAIN = ("regressed", "feature-removed", "numbers-changed")


def likeliest(cases: Sequence[Case], upgrade: Upgrade) -> tuple[str, ...]:
    """The repros whose range the upgrade enters, and then whether each trainer trains."""
    old, new = upgrade.old.info.packages, upgrade.new.info.packages
    entered = [case.id for case in cases if case.strikes.hold(new) and not case.strikes.hold(old)]
    return (*entered, *(case.id for case in cases if case.id == f"{case.trainer}-trains"))


@dataclass
class FirstRound:
    upgrade: Upgrade
    settings: Settings
    day: date
    #: The ids of the team's own cases, which run on both stacks.
    own: Container[str] = ()
    #: Told once of each finding that fails the gate so far.
    found: Callable[[Finding], None] = lambda finding: None
    #: Start nothing more after the first of those.
    fail_fast: bool = False
    stopped_early: bool = False
    #: The keys of the new stack's results that needed none of the old stack's.
    alone: set[tuple[str, ...]] = field(default_factory=set)
    _told: set[str] = field(default_factory=set)
    _changed: threading.Condition = field(default_factory=threading.Condition)

    def watch(self, new: StackRun, old: StackRun, described: dict[str, CaseInfo]) -> None:
        self._new, self._old, self._described = new, old, described
        new.wants = lambda cell, wait: not self.stopped_early
        old.wants, old.after = self._old_wants, new
        new.watcher = old.watcher = self._compare

    def whole_pairs(self, results: Results) -> Results:
        """The results, less those whose counterpart `fail_fast` left out."""
        places = [{one.key[1:] for one in side.results.values()} for side in (self._old, self._new)]
        both = places[0] & places[1]
        kept = [one for one in results.results if one.key in self.alone or one.key[1:] in both]
        return msgspec.structs.replace(results, results=kept)

    def _old_wants(self, cell: Cell, wait: bool) -> bool:
        # The likeliest failures run on both stacks at once, so that a finding comes sooner.
        wait = wait and cell.case.id not in self._old.work.first
        with self._changed:
            while wait and not (self._is_settled(cell) or self._new.done.is_set()):
                self._changed.wait(0.2)
        new = self._new.results.get(cell)
        if new and not self.needs_old(cell.case, new):
            self.alone.add(new.key)
            return False
        return not self.stopped_early

    def _is_settled(self, cell: Cell) -> bool:
        return self.stopped_early or cell in self._new.results

    def needs_old(self, case: Case, new: Result) -> bool:
        """What passes has not regressed. Its numbers may differ, or a known bug may be cured."""
        has_numbers = bool(new.fingerprint.keys() - IGNORED)
        may_be_cured = case.strikes.hold(self.upgrade.old.info.packages)
        return new.outcome != "pass" or has_numbers or may_be_cured or case.id in self.own

    def _compare(self, cell: Cell) -> None:
        with self._changed:
            old, new = self._old.results.get(cell), self._new.results.get(cell)
            if old and new:
                evidence = self._old.evidence | self._new.evidence
                pair = Pair(old, new, classify(old, new, evidence))
                if pair.change in _CERTAIN:
                    self._tell(pair, Results([], self._described, {}, [old, new], evidence))
            self._changed.notify_all()

    def _tell(self, pair: Pair, results: Results) -> None:
        for finding in judge([pair], results, self.settings, self.day).failing:
            self.stopped_early = self.fail_fast
            if finding.cause not in self._told:
                self._told.add(finding.cause)
                self.found(finding)
