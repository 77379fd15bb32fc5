"""Groups pairs of results into findings by cause, and decides the gate's verdict. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import get_args

from trl_compat.errors import nearest
from trl_compat.model import modes
from trl_compat.model.outcomes import UNTOLD
from trl_compat.results.compare import NEWLY_BROKEN, Change, Pair, cause, known_bug
from trl_compat.results.recommend import concerns, is_vital
from trl_compat.results.record import Result, Results
from trl_compat.runner import team_tests
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import Waiver, waiver_for
from trl_compat.worker import variants

_ORDER: tuple[Change, ...] = get_args(Change)


@dataclass(frozen=True)
class Finding:
    """The results that changed in one way, for one cause."""

    change: Change
    cause: str
    #: The simplest first: a bug's own repro, then a basic contract, and `single` before `ddp`.
    pairs: tuple[Pair, ...]
    #: Whether it fails the gate.
    fails: bool = False
    waiver: Waiver | None = None

    @property
    def shown(self) -> Result:
        """The result that reports show for this finding."""
        return _representative(self.pairs[0])

    @property
    def bug(self) -> str:
        return known_bug(self.shown)

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(pair.new.case for pair in self.pairs))


@dataclass(frozen=True)
class Verdict:
    #: The most severe first. Unchanged and unsupported results make no finding.
    findings: list[Finding]
    #: A message for each selection in which there was nothing to compare.
    voids: list[str]

    @property
    def failing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fails]

    @property
    def failing_keys(self) -> set[tuple[str, ...]]:
        """The keys of the new stack's results that fail the gate."""
        return {pair.new.key for finding in self.failing for pair in finding.pairs}

    @property
    def untold(self) -> list[Finding]:
        return [f for f in self.findings if f.change == "could-not-tell" and not f.waiver]

    @property
    def exit_code(self) -> int:
        return 1 if self.failing else 3 if self.untold or self.voids else 0


def judge(
    pairs: Sequence[Pair],
    results: Results,
    settings: Settings,
    day: date,
    *,
    behind: Sequence[Pair] = (),
    own_cases: Collection[str] = (),
) -> Verdict:
    """`behind` holds the changes that showed only with the fix of a blocking bug on."""
    groups: dict[tuple[Change, str, bool, Waiver | None], list[Pair]] = defaultdict(list)
    for pair in (*pairs, *behind):
        if pair.change in ("unchanged", "passes-on-new", "unsupported"):
            continue
        serious = _fails_gate(pair, settings) and not _is_of_unselected_trainer(
            pair, results, settings.trainers
        )
        inconclusive = pair.change == "could-not-tell"
        waiver = _waiver(pair, settings.waivers, day) if serious or inconclusive else None
        groups[pair.change, _cause(pair, results), serious and not waiver, waiver].append(pair)
    findings = [
        Finding(change, why, tuple(sorted(group, key=_simplest_first)), fails, waiver)
        for (change, why, fails, waiver), group in groups.items()
    ]
    findings.sort(key=lambda f: (not f.fails, _ORDER.index(f.change), not f.bug, -len(f.pairs)))
    waived = {pair.new.key for finding in findings if finding.waiver for pair in finding.pairs}
    counted = [pair for pair in pairs if pair.new.key not in waived]
    voids = list(_voids(pairs, counted, results, settings))
    own = [pair for pair in pairs if pair.new.case in own_cases]
    if idle := _never_passing(own, results, settings.waivers, day):
        more = f" and {len(idle) - 5} more" if len(idle) > 5 else ""
        voids.append(
            f"These cases of your own pass on neither stack, so they test nothing: "
            f"{', '.join(idle[:5])}{more}. Mend them, or waive them if that is expected."
        )
    return Verdict(findings, voids)


def _representative(pair: Pair) -> Result:
    if pair.change == "cured" or (pair.old.outcome in UNTOLD and pair.new.outcome not in UNTOLD):
        return pair.old
    return pair.new


def waiver_notes(waivers: Iterable[Waiver], cases: Sequence[str], day: date) -> Iterator[str]:
    for waiver in waivers:
        if not waiver.holds_on(day):
            yield f"The waiver of {waiver.case} expired on {waiver.expires}. Renew or remove it."
        elif not any(waiver.names(case, waiver.mode) for case in cases):
            yield f"The waiver of {waiver.case} matches no case. {nearest(waiver.case, cases)}"


def _fails_gate(pair: Pair, settings: Settings) -> bool:
    if pair.change == "feature-removed":
        # A team's own tests count as selected.
        return bool(settings.trainers) or team_tests.is_one(pair.new.case)
    if pair.change == "new-and-broken":
        # Such a test often covers code that the team has ported to the new stack.
        return team_tests.is_one(pair.new.case)
    return pair.change in NEWLY_BROKEN or (
        pair.change == "numbers-changed" and settings.strict_numerics
    )


def _is_of_unselected_trainer(pair: Pair, results: Results, trainers: Sequence[str]) -> bool:
    """A bug that several trainers share has one repro, whose own trainer may be unselected."""
    if not trainers or results.cases[pair.new.case].trainer in ("", *trainers):
        return False
    bug = results.cases.get(known_bug(pair.new))
    concerned = bug is not None and any(concerns(bug, trainer) for trainer in trainers)
    return not concerned and pair.new.outcome != "unresolvable"


def _waiver(pair: Pair, waivers: Sequence[Waiver], day: date) -> Waiver | None:
    new = pair.new
    if new.outcome == "unresolvable":
        return None
    own = waiver_for(waivers, new.case, day, new.mode)
    if own or is_vital(new.case):
        return own
    return waiver_for(waivers, new.blocked_by, day, new.mode)


def _cause(pair: Pair, results: Results) -> str:
    if pair.change in ("numbers-changed", "new"):
        return results.cases[pair.new.case].trainer
    result = _representative(pair)
    return cause(result, results.evidence.get(result.evidence))


def _simplest_first(pair: Pair) -> tuple[int, bool, int, bool, bool, str]:
    result = _representative(pair)
    # Each rerun of an `imports` contract starts a fresh interpreter.
    slow, trains = result.case.endswith("-imports"), result.case.endswith("-trains")
    fixes = len(variants.named_fixes(result.variant))
    return (fixes, result.outcome != "bug", modes.order(result.mode), slow, not trains, result.case)


def _voids(
    pairs: Sequence[Pair], counted: Sequence[Pair], results: Results, settings: Settings
) -> Iterator[str]:
    """Messages for the selections that pass on neither stack, which must not pass the gate."""
    selected = {pair.new.case for pair in pairs}
    passing = {p.new.case for p in counted if "pass" in (p.old.outcome, p.new.outcome)}
    unknown = {p.new.case for p in counted if p.change == "could-not-tell"}

    def void(cases: set[str]) -> bool:
        return bool(cases) and not cases & (passing | unknown)

    bundled = {case for case in selected if not team_tests.is_one(case)}
    trains = {case for case in bundled if case == f"{results.cases[case].trainer}-trains"}
    for trainer in settings.trainers or [""]:
        own = {case for case in bundled if not trainer or concerns(results.cases[case], trainer)}
        # `--case` may have left the contract out. Then any case that passes will do.
        if void(own & trains or own):
            subject = f"The {trainer} trainer trains" if trainer else "The trainers train"
            yield _void(own & trains or own, pairs, subject, trains)
    # With no trainer selected, removing one passes the gate unless none is left that trains.
    after = [pair for pair in pairs if pair.new.case in trains]
    gone = any(pair.change == "feature-removed" for pair in after) and not settings.trainers
    if gone and not any(pair.new.outcome in ("pass", *UNTOLD) for pair in after):
        yield "No trainer trains on the new stack."
    for path in settings.tests:
        own = {case for case in selected - bundled if team_tests.is_under(case, path)}
        if not own or void(own):
            yield f"No test in {path} passes on either stack."


def _never_passing(
    pairs: Sequence[Pair], results: Results, waivers: Sequence[Waiver], day: date
) -> list[str]:
    def contract(case: str) -> str:
        return case.removeprefix(results.cases[case].trainer)

    passing_or_untold = {
        p.new.case for p in pairs if {p.old.outcome, p.new.outcome} & {"pass", *UNTOLD}
    }
    idle = []
    for pair in pairs:
        case = pair.new.case
        # A contract for every trainer need not run for those that neither stack has.
        exempt = (
            pair.old.outcome == pair.new.outcome == "unsupported"
            and results.cases[case].kind == "contract"
            and contract(case) in map(contract, passing_or_untold)
        )
        if not (
            case in passing_or_untold or exempt or waiver_for(waivers, case, day, pair.new.mode)
        ):
            idle.append(case)
    return list(dict.fromkeys(idle))


def _void(cases: set[str], pairs: Sequence[Pair], subject: str, trains: set[str]) -> str:
    if any(pair.old.outcome == "pass" for pair in pairs if pair.new.case in cases):
        return f"{subject} on the old stack alone, and the waivers leave nothing to compare."
    if cases <= trains:
        return f"{subject} on neither stack."
    return f"None of these passes on either stack: {', '.join(sorted(cases)[:5])}."
