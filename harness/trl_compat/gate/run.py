"""Runs a gate: both stacks, then blocked cases with fixes on, then repeats, then blame."""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import msgspec

from trl_compat.code.moving import CodeMove
from trl_compat.gate import hidden
from trl_compat.gate.blame import Blame, blame
from trl_compat.gate.findings import Finding, Verdict, judge, waiver_notes
from trl_compat.gate.first_round import FirstRound
from trl_compat.gate.trials import Place, Trials, joined
from trl_compat.gate.upgrade import Side, Upgrade
from trl_compat.jobs.verdict import PREFIX as JOB_PREFIX
from trl_compat.jobs.verdict import JobVerdict
from trl_compat.kit.cases import Case
from trl_compat.model.modes import SINGLE, order
from trl_compat.model.outcomes import UNTOLD
from trl_compat.model.stack import CORE
from trl_compat.results.compare import NEWLY_BROKEN, Pair, cause, compare
from trl_compat.results.recommend import is_vital
from trl_compat.results.record import Result, Results
from trl_compat.runner import team_tests
from trl_compat.settings.pyproject import Settings
from trl_compat.worker import variants

#: For each finding: how many results are repeated, and how many are rerun with the fixes.
_REPEATED, _TRIED = 2, 6


@dataclass
class Gate:
    """The results, verdict and notes of one gate."""

    upgrade: Upgrade
    settings: Settings
    results: Results
    pairs: list[Pair] = field(default_factory=list)
    verdict: Verdict = field(default_factory=lambda: Verdict([], []))
    notes: list[str] = field(default_factory=list)
    #: Keyed by the place of each finding's shown result.
    blames: dict[Place, Blame] = field(default_factory=dict)
    #: The comparisons that were made with the fix of a blocking bug on.
    behind: list[Pair] = field(default_factory=list)
    #: The ids of the cases in the team's own folders, selected or not.
    own_cases: Sequence[str] = ()
    jobs: Sequence[JobVerdict] = ()
    code: CodeMove | None = None
    #: The keys of the new stack's results that needed none of the old stack's.
    alone: Container[tuple[str, ...]] = ()
    #: Whether `--fail-fast` left out the rest of the cases.
    stopped_early: bool = False

    @property
    def exit_code(self) -> int:
        codes = {self.verdict.exit_code, *(job.exit_code for job in self.jobs)}
        codes |= {self.code.verdict.exit_code} if self.code else set()
        return 1 if 1 in codes else max(codes)

    @property
    def chains(self) -> list[hidden.Chain]:
        return hidden.chains([*self.pairs, *self.behind])

    @property
    def comparison(self) -> tuple[str, str, str]:
        return self.upgrade.old.info.plan.id, self.upgrade.new.info.plan.id, self.settings.variant

    def with_fixes(self, finding: Finding) -> list[Result]:
        """The finding's results from the reruns on the new stack with more fixes on."""
        wanted = {pair.new.key[:-1] for pair in finding.pairs}
        return [
            result
            for result in self.results.results
            if result.key[:-1] in wanted
            and result.variant in variants.NAMES
            and result.variant != self.settings.variant
        ]

    def blame_for(self, finding: Finding) -> Blame | None:
        return self.blames.get(Place.of(finding.shown))

    def judge(self, day: date) -> None:
        old, new, variant = self.comparison
        further = {r.variant for r in self.results.results if variants.named_fixes(r.variant)}
        # A variant's name grows with each fix, so this is the order in which they were run.
        in_order = [variant, *sorted(further, key=lambda name: (len(name), name))]
        pairs = (pair for name in in_order for pair in compare(self.results, old, new, name))
        pairs = (
            Pair(pair.old, pair.new, "passes-on-new")
            if pair.new.key in self.alone and pair.new.outcome == "pass"
            else pair
            for pair in pairs
        )
        chains = [hidden.settled(chain) for chain in hidden.chains(pairs)]
        self.pairs = [chain[0] for chain in chains]
        self.behind = [pair for chain in chains for pair in chain[1:]]
        revealed = [pair for chain in chains for pair in hidden.revealed(chain)]
        self.verdict = judge(
            self.pairs, self.results, self.settings, day, behind=revealed, own_cases=self.own_cases
        )
        if self.stopped_early and self.verdict.failing:  # The rest was not given its chance.
            self.verdict = Verdict(self.verdict.findings, [])


def gate(
    upgrade: Upgrade,
    cases: Sequence[Case],
    settings: Settings,
    trials: Trials,
    day: date,
    *,
    tell: Callable[[Finding], None] = lambda finding: None,
    fail_fast: bool = False,
) -> Gate:
    """`tell` hears of each regression as it shows. A repeat may still prove it flaky."""
    found = Gate(upgrade, settings, Results([], {}, {}, [], {}), notes=upgrade.notes())
    if settings.repros:
        found.own_cases = [id for ids in trials.case_set.own.values() for id in ids]
    old, new = upgrade.old, upgrade.new
    if upgrade.identical or not (cases or settings.tests):
        found.results.stacks = {side.info.plan.id: side.info for side in (old, new)}
        found.notes += (
            waiver_notes([w for w in settings.waivers if not w.holds_on(day)], (), day)
            if settings.jobs
            else ()
        )
        return found

    chosen = cases
    if not (old.stack and new.stack):
        # One side does not resolve, so the other need only show that it trains.
        chosen = [case for case in cases if case.id == f"{case.trainer}-trains"] or cases
    places = [
        Place(case.id, mode, settings.variant)
        for case in chosen
        for mode in trials.options.modes
        if mode in case.modes
    ]
    tests_in = [settings.variant] if settings.tests else []
    first = FirstRound(upgrade, settings, day, found.own_cases, tell, fail_fast)
    found.results = trials.run([new.plan, old.plan], places, tests_in=tests_in, first_round=first)
    found.alone, found.stopped_early = first.alone, first.stopped_early
    # A resolution that failed from a fault of the machine may have worked the second time.
    stacks = found.results.stacks
    old, new = (
        dataclasses.replace(side, stack=side.stack or stacks[side.info.plan.id].stack)
        for side in (old, new)
    )
    if Upgrade(old, new) != upgrade:
        return gate(Upgrade(old, new), cases, settings, trials, day, tell=tell, fail_fast=fail_fast)
    found.judge(day)
    _rerun_blocked(found, trials, day)
    _repeat_old_failures(found, trials, day)
    _repeat_and_try_fixes(found, trials, day)
    if found.stopped_early and not (found.verdict.failing or trials.stop.is_set()):
        # What stopped the run was flaky, and stays so whatever it gives when the rest is run.
        flaky = [result for result in found.results.results if result.outcome == "flaky"]
        whole = gate(upgrade, cases, settings, trials, day, tell=tell)
        whole.results = joined(whole.results, msgspec.structs.replace(found.results, results=flaky))
        whole.judge(day)
        return whole
    if settings.blame:
        found.blames = blame(found.verdict.failing, found.upgrade, found.results, trials)
    found.notes += _notes(found, trials, day)
    return found


def _rerun_blocked(found: Gate, trials: Trials, day: date) -> None:
    """Rerun blocked cases with the blocking bug's fix on, adding one fix each round."""
    plans = [found.upgrade.old.plan, found.upgrade.new.plan]
    while True:
        failing, cases = found.verdict.failing_keys, found.results.cases
        places = [
            Place(chain[0].new.case, chain[0].new.mode, variant)
            for chain in found.chains
            if (variant := hidden.next_variant(chain, cases, failing))
        ]
        if not places:
            return
        found.results = joined(found.results, trials.run(plans, places))
        found.judge(day)


def _repeat_and_try_fixes(found: Gate, trials: Trials, day: date) -> None:
    """Repeat unexplained failures and try the fixes, sharing one import of the stack.

    A known bug needs no repeat, since its signature and its control confirm it.
    """
    places = [place for f in found.verdict.failing for place in _places_with_fixes(f, found)]
    repeated: set[Place] = set()
    while not trials.stop.is_set():
        unexplained = {
            Place.of(pair.new): pair.new
            for finding in found.verdict.failing
            if finding.shown.outcome == "fail"
            and not any(Place.of(pair.new) in repeated for pair in finding.pairs)
            # Repeat a sample of each finding. If the sample is flaky, repeat the rest.
            for pair in (finding.pairs if repeated else _cheapest(finding)[:_REPEATED])
        }
        if not (unexplained or places):
            return
        _repeat(found, found.upgrade.new, unexplained, places, trials)
        repeated |= unexplained.keys()
        found.judge(day)
        places = []


def _repeat_old_failures(found: Gate, trials: Trials, day: date) -> None:
    """Where the cause changed, repeat one unexplained failure of the old stack for each cause.

    A flaky failure, or an error whose text differs each time, cannot be compared.
    """
    evidence = found.results.evidence
    by_cause: dict[str, list[Result]] = defaultdict(list)
    for pair in sorted([*found.pairs, *found.behind], key=lambda pair: order(pair.old.mode)):
        if pair.change == "cause-changed" and pair.old.outcome == "fail":
            by_cause[cause(pair.old, evidence.get(pair.old.evidence))].append(pair.old)
    firsts = {Place.of(group[0]): group[0] for group in by_cause.values()}
    flaky = _repeat(found, found.upgrade.old, firsts, [], trials)
    rest = [one for group in by_cause.values() if Place.of(group[0]) in flaky for one in group[1:]]
    _repeat(found, found.upgrade.old, {Place.of(one): one for one in rest}, [], trials)
    found.judge(day)


def _repeat(
    found: Gate, side: Side, failed: Mapping[Place, Result], more: Sequence[Place], trials: Trials
) -> set[Place]:
    """Repeat the failures, and also run `more`. Returns the places that proved flaky."""
    if not (failed or more):
        return set()
    again = trials.run([side.plan], [*failed, *more], fresh=True)
    kept, flaky = [], []
    for result in again.results:
        first = failed.get(Place.of(result))
        if first is None:
            kept.append(result)
            continue
        was = cause(first, found.results.evidence.get(first.evidence))
        now = cause(result, again.evidence.get(result.evidence))
        other_error = side is found.upgrade.old and result.outcome == "fail" and was != now
        if result.outcome == "pass" or other_error:
            then = "fail with another error" if other_error else "pass"
            reason = f"First fail, then {then}. {first.reason}"
            flaky.append(msgspec.structs.replace(first, outcome="flaky", reason=reason))
    trials.withdraw(msgspec.structs.replace(again, results=flaky))
    found.results = joined(found.results, msgspec.structs.replace(again, results=kept + flaky))
    return set(map(Place.of, flaky))


def _cheapest(finding: Finding) -> list[Pair]:
    """The pairs that are cheapest to rerun: in one process if any, and not `imports`."""
    alone = [pair for pair in finding.pairs if pair.new.mode == SINGLE] or list(finding.pairs)
    return [pair for pair in alone if not pair.new.case.endswith("-imports")] or alone


def _places_with_fixes(finding: Finding, found: Gate) -> list[Place]:
    now, bug = found.settings.variant, found.results.cases.get(finding.bug)
    if (
        finding.change not in NEWLY_BROKEN
        or finding.shown.outcome == "unresolvable"
        or now == "fixed"
    ):
        return []
    if bug is None:
        first = _cheapest(finding)[0].new
        return [Place(first.case, first.mode, v) for v in ("default", "fixed") if v != now]
    if not bug.has_fix or variants.includes(now, finding.bug, numerics=bug.numerics):
        return []
    needed = [finding.bug, *variants.named_fixes(finding.shown.variant)]
    variant = "fixed" if any(found.results.cases[id].numerics for id in needed) else "default"
    return [Place(pair.new.case, pair.new.mode, variant) for pair in _cheapest(finding)[:_TRIED]]


def _notes(found: Gate, trials: Trials, day: date) -> list[str]:
    settings, cases = found.settings, found.results.cases
    waivers = [w for w in settings.waivers if settings.tests or not team_tests.is_one(w.case)]
    waivers = [w for w in waivers if not w.case.startswith(JOB_PREFIX) or not w.holds_on(day)]
    notes = list(waiver_notes(waivers, [*trials.case_set.cases, *cases], day))
    included = [move.name for move in found.upgrade.moves if move.name in settings.include]
    if (unused := [n for n in included if n not in CORE]) and not (
        settings.tests or settings.repros or settings.jobs
    ):
        notes.append(
            f"Installed, but run only as far as the training libraries use it unasked: "
            f"{', '.join(unused)}. To test that change, give --tests PATH."
        )
    if settings.repros:
        case_set = trials.case_set
        notes += [f"{one} holds fixes and no case." for one, ids in case_set.own.items() if not ids]
        if unrun := [str(file) for file in case_set.plain_tests if not _is_given(file, settings)]:
            notes.append(
                f"Not run, since they declare no case: {', '.join(unrun[:5])}"
                f"{' and more' if unrun[5:] else ''}. Give ordinary tests to --tests."
            )
    before = {pair.old.outcome for pair in found.pairs}
    if before and not before & {"pass", *UNTOLD}:
        notes.append("Nothing passes on the old stack, so nothing could regress.")
    for finding in found.verdict.failing:
        basics = list(filter(is_vital, finding.cases))
        if basics and any(w.names(finding.bug, w.mode) and w.holds_on(day) for w in waivers):
            notes.append(
                f"The waiver of {finding.bug} does not cover {basics[0]}, "
                "which uses no optional feature."
            )
    return notes


def _is_given(file: Path, settings: Settings) -> bool:
    return any(team_tests.is_under(os.path.relpath(file), path) for path in settings.tests)
