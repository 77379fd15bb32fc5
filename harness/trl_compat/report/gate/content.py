"""The text of a gate's report, unescaped. Each output format renders and escapes it."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from trl_compat.gate.findings import Finding
from trl_compat.gate.run import Gate
from trl_compat.gate.upgrade import Side
from trl_compat.model.outcomes import UNTOLD
from trl_compat.model.stack import CORE
from trl_compat.report import code, jobs
from trl_compat.report.gate.phrases import FLAGS, listed
from trl_compat.report.gate.scope import Scope
from trl_compat.report.wording import counted
from trl_compat.results.compare import (
    NEWLY_BROKEN,
    Change,
    Pair,
    cause,
    changed_series,
    known_bug,
    root_error,
)
from trl_compat.results.recommend import is_vital
from trl_compat.results.record import Result
from trl_compat.results.rerun_command import replay_command
from trl_compat.runner import team_tests
from trl_compat.worker import variants

__all__ = ["FLAGS", "WORDS", "Content", "Section", "listed", "words"]

WORDS = {0: "pass", 1: "regressed", 3: "could-not-tell"}
#: Changes for the worse that need not fail the gate, as the headline words them.
_EXCUSED = {
    "regressed": "of regression in a trainer that is not selected",
    "cause-changed": "of a changed cause in a trainer that is not selected",
    "new-and-broken": "in a new feature",
    "feature-removed": "of a feature removed",
    "numbers-changed": "of numbers changed",
}
_MOST_FRAMES = 4
#: Frames of the test harness, which are left out of tracebacks.
_HARNESS_FRAMES = ("trl_compat/kit/", "trl_compat/worker/", "_pytest/", "pluggy/", "importlib/")


@dataclass(frozen=True)
class Section:
    title: str
    findings: list[Finding]
    #: Whether it affects the exit code, and so is shown in full.
    decides: bool
    #: Whether it holds what got worse, and so is shown even where it does not decide.
    is_worse: bool = False


@dataclass(frozen=True)
class Content:
    gate: Gate
    #: Where the results were written.
    source: str = ""
    #: The gate's command line without its case selection, to rerun a team's test.
    command: Sequence[str] = ()
    #: What `--case` was given.
    patterns: Sequence[str] = ()

    @property
    def scope(self) -> Scope:
        return Scope(self.gate, self.patterns)

    def summary(self) -> str:
        """The headline, followed for a pass by what was tested."""
        extent = "" if self.gate.exit_code else self.scope.summary()
        return f"{self.headline()} {extent}".strip()

    def headline(self) -> str:
        gate = self.gate
        parts = [jobs.summary(gate.jobs)] if gate.jobs else []
        if gate.code and gate.code.verdict.exit_code:
            parts.append(code.summary(gate.code.verdict))
        if not parts:
            return self._headline_of_cases()
        word = {0: "Passed", 1: "Regressed", 3: "Could not tell"}[gate.exit_code]
        cases = f" Cases: {self._headline_of_cases()}" if gate.pairs else ""
        return f"{word}: {' '.join(parts)}{cases}"

    def _headline_of_cases(self) -> str:
        gate, verdict = self.gate, self.gate.verdict
        if gate.upgrade.identical:
            return "Passed: the two stacks are identical, so nothing was run."
        if verdict.failing:
            if verdict.failing[0].shown.outcome == "unresolvable":
                return "Regressed: the new pins cannot be resolved."
            results = counted(sum(len(finding.pairs) for finding in verdict.failing), "result")
            return f"Regressed: {counted(len(verdict.failing), 'finding')}, in {results}."
        if verdict.voids:
            if any(pair.change in ("unchanged", "passes-on-new") for pair in gate.pairs):
                return "Could not tell: part of what you asked for has nothing to compare."
            return "Could not tell: there is nothing to compare."
        if verdict.untold:
            results = counted(sum(len(finding.pairs) for finding in verdict.untold), "result")
            return f"Could not tell: {results} not-run or flaky, and no regression in the rest."
        excused = Counter(
            "waived" if f.waiver else _EXCUSED.get(f.change) for f in verdict.findings
        )
        if parts := [f"{counted(n, 'finding')} {how}" for how, n in excused.items() if how]:
            return f"Passed, with {' and '.join(parts)}."
        return "Passed: nothing that worked has broken."

    def caveats(self) -> list[str]:
        """Warnings to show right under the headline."""
        untested = self.gate.upgrade.untested
        found = list(self.gate.verdict.voids)
        if untested:
            found.append(
                f"Not tested, since the stacks do not hold these changes: {listed(untested, 12)}. "
                "--include NAME installs a package that was left out."
            )
        if self.gate.code and (count := code.count_defaults(self.gate.code)):
            found.append(
                f"The move changes {counted(count, 'default')} that your code leaves unset."
            )
        return found + self.gate.notes

    def code_sections(self) -> list[code.Section]:
        return list(code.move_sections(self.gate.code)) if self.gate.code else []

    def overview(self) -> Iterator[tuple[str, str]]:
        upgrade = self.gate.upgrade
        yield "Old", _versions(upgrade.old)
        yield "New", _versions(upgrade.new)
        if upgrade.moves:
            yield "Changed", listed([str(move) for move in upgrade.moves], 10)
        old, new = _resolved(upgrade.old), _resolved(upgrade.new)
        sides = {"both": new} if old == new else {"old": old, "new": new}
        yield from ((f"Resolved in {word}", text) for word, text in sides.items() if text)
        if left_out := sorted({*upgrade.old.left_out, *upgrade.new.left_out, *upgrade.new.unread}):
            yield "Left out", listed(left_out, 20)
        if self.gate.pairs:
            yield "Compared", self._totals()

    def sections(self) -> list[Section]:
        grouped: dict[tuple[str, bool], list[Finding]] = {}
        for finding in self.gate.verdict.findings:
            title = "Waived" if finding.waiver else words(finding.change).capitalize()
            if finding.change in NEWLY_BROKEN and not (finding.fails or finding.waiver):
                title += " in a trainer that is not selected"
            explains_void = bool(self.gate.verdict.voids) and self._is_basic_and_broken(finding)
            decides = finding.fails or finding in self.gate.verdict.untold or explains_void
            grouped.setdefault((title, decides), []).append(finding)
        sections = [
            Section(title, sorted(found, key=_severity), decides, _is_worse(found[0]))
            for (title, decides), found in grouped.items()
        ]
        return sorted(sections, key=lambda section: (not section.decides, not section.is_worse))

    def title(self, finding: Finding) -> str:
        if bug := self.gate.results.cases.get(finding.bug):
            return f"{finding.bug}: {bug.summary}"
        if finding.shown.outcome == "unresolvable":
            return "The pins cannot be resolved"
        if finding.change in ("numbers-changed", "new"):
            return f"The {finding.cause} trainer" if finding.cause else "Cases of no trainer"
        return self._unexplained(finding.shown)

    def brief(self, finding: Finding) -> str:
        """The one-line description of a finding that does not affect the exit code."""
        parts = [self.cases(finding, 4)]
        if finding.change == "numbers-changed":
            parts.append(_numbers(finding.pairs[0]))
        if earlier := self.earlier_causes(finding):
            parts.append(f"The cause changed. It was: {listed(earlier, 2)}")
        if waiver := finding.waiver:
            until = f" until {waiver.expires}" if waiver.expires else ""
            parts.append(f"Waived{until}: {waiver.reason}")
        return ". ".join(parts)

    def details(self, finding: Finding) -> Iterator[tuple[str, str]]:
        shown, pair = finding.shown, finding.pairs[0]
        bug = self.gate.results.cases.get(finding.bug)
        yield "Cases", self.cases(finding, 8)
        evidence = _numbers(pair) if finding.change == "numbers-changed" else shown.reason
        yield "Evidence", f"{pair.old.outcome} -> {pair.new.outcome}. {evidence}"
        if earlier := self.earlier_causes(finding):
            yield "Before", f"The cause changed. It was: {listed(earlier, 4)}"
        if behind := self.behind(finding):
            yield "Behind", f"{listed(behind, 4)} hid it. Both stacks were run with the fix on."
        if bug and bug.report:
            yield "Report", bug.report
        if finding.change in NEWLY_BROKEN and shown.outcome != "unresolvable":
            yield "Fix", self.fix(finding)
        if blame := self.blame(finding):
            yield "Blame", blame
        if replay := self.replay(shown):
            yield "Replay", replay

    def cases(self, finding: Finding, most: int) -> str:
        modes: dict[str, list[str]] = {}
        for pair in finding.pairs:
            fixes = " and ".join(variants.named_fixes(pair.new.variant))
            where = f"{pair.new.mode} with the fix for {fixes}" if fixes else pair.new.mode
            modes.setdefault(pair.new.case, []).append(where)
        return listed([f"{case} ({', '.join(each)})" for case, each in modes.items()], most)

    def frames(self, finding: Finding) -> list[str]:
        """The innermost frames of the first error, or of the hang."""
        evidence = self.gate.results.evidence.get(finding.shown.evidence)
        for rank in evidence.ranks if evidence else ():
            places = [link.frames for link in rank.chain[::-1] if link.frames]
            places += [process.frames for process in rank.stalled]
            if evidence and rank.rank == evidence.first_rank and places:
                outside = [frame for frame in places[0] if not frame.startswith(_HARNESS_FRAMES)]
                # One for each file, or a recursion would hide how it was reached.
                by_file = groupby(outside, key=lambda frame: frame.partition(":")[0])
                return [list(frames)[-1] for _, frames in by_file][-_MOST_FRAMES:]
        return []

    def behind(self, finding: Finding) -> list[str]:
        """The known bugs whose fixes had to be on for it to show."""
        return variants.named_fixes(finding.shown.variant)

    def earlier_causes(self, finding: Finding) -> list[str]:
        if finding.change not in ("still-broken", "cause-changed"):
            return []
        evidence = self.gate.results.evidence
        earlier = {cause(p.old, evidence.get(p.old.evidence)): p.old for p in finding.pairs}
        earlier.pop(finding.cause, None)
        return [known_bug(old) or self._unexplained(old) for old in earlier.values()]

    def cured_by(self, finding: Finding) -> str:
        """The fewest flags with which every rerun of the finding passes, or nothing."""
        tried = self.gate.with_fixes(finding)
        for variant, flags in FLAGS.items():
            if {result.outcome for result in tried if result.variant == variant} == {"pass"}:
                return flags
        return ""

    def fix(self, finding: Finding) -> str:
        tried, bug = self.gate.with_fixes(finding), self.gate.results.cases.get(finding.bug)
        if flags := self.cured_by(finding):
            call = "fixes.apply(numerics=True)" if "numerics" in flags else "fixes.apply()"
            share = f"tried on {len({r.key[:-1] for r in tried})} of {len(finding.pairs)}"
            return f"{call} cures it ({share}). To judge the upgrade that way, give {flags}."
        if left := [r for r in tried if r.outcome not in {"pass", *UNTOLD}]:
            if bug is None:
                return "No bundled fix cures it."
            behind = f"blocked by {left[0].blocked_by}" if left[0].blocked_by else left[0].outcome
            return f"With its fix on, {left[0].case} is still broken ({behind})."
        if bug and not bug.has_fix:
            return f"It has no bundled fix. {bug.no_fix}".strip()
        variant = self.gate.settings.variant
        if variant == "fixed" or (
            bug and variants.includes(variant, finding.bug, numerics=bug.numerics)
        ):
            return "The fixes are on, and do not cure it."
        return "The fixes could not be tried."

    def blame(self, finding: Finding) -> str:
        blame = self.gate.blame_for(finding)
        if blame is None:
            return ""
        if not blame.culprits:
            return f"Could not tell. {blame.doubt}"
        text = " together with ".join(map(str, blame.culprits))
        if blame.dragged:
            text += f" (which takes along {listed([move.name for move in blame.dragged], 5)})"
        return f"{text}. {blame.doubt}".strip()

    def replay(self, result: Result) -> str:
        if result.outcome in ("unresolvable", "not-run"):
            return ""
        if not team_tests.is_one(result.case):
            return replay_command(result, self.source)
        test = result.case.removesuffix(team_tests.COLLECTION)
        return shlex.join([*self.command, "--only-tests", f"--tests={test}"])

    def _unexplained(self, result: Result) -> str:
        error = root_error(self.gate.results.evidence.get(result.evidence)) or result.reason
        invariant = re.match(r"InvariantError: (.*?): expected ", error)
        return f"It does not hold that {invariant[1]}" if invariant else error or result.outcome

    def _is_basic_and_broken(self, finding: Finding) -> bool:
        return finding.change in ("still-broken", "new-and-broken") and any(
            case.endswith(("-trains", team_tests.COLLECTION)) or case in self.gate.own_cases
            for case in finding.cases
        )

    def _totals(self) -> str:
        gate = self.gate
        counts = Counter(pair.change for pair in gate.pairs).most_common()
        flags = FLAGS[gate.settings.variant]
        where = ", ".join(sorted({f"{p.new.mode} on {p.new.device}" for p in gate.pairs})[::-1])
        parts = ", ".join(f"{number:,} {words(change)}" for change, number in counts)
        return f"{counted(len(gate.pairs), 'result')} ({where}; {flags or 'no fixes'}): {parts}"


def words(change: Change) -> str:
    return change.replace("-", " ")


def _severity(finding: Finding) -> tuple[bool, int]:
    """Sort key: findings that stop a trainer altogether, then those with the most results."""
    return not any(map(is_vital, finding.cases)), -len(finding.pairs)


def _is_worse(finding: Finding) -> bool:
    return finding.waiver is not None or finding.change in _EXCUSED


def _versions(side: Side) -> str:
    if side.stack is None:
        state = "unresolvable" if side.unresolvable else "not resolved"
        return f"{listed(side.info.plan.pins, 7)} ({state})"
    stack = side.stack
    shown = [
        f"{name} {stack.packages[name]}" + " (from source)" * (name in stack.sources)
        for name in (*CORE, *side.plan.include)
        if name in stack.packages
    ]
    return ", ".join([*dict.fromkeys(shown), f"Python {stack.python}"])


def _resolved(side: Side) -> str:
    chosen = [f"{name} {version}" for name, version in side.unpinned.items()]
    return f"{listed(chosen, 7)}, as of {side.plan.as_of}" if chosen else ""


def _numbers(pair: Pair) -> str:
    def series(result: Result, name: str) -> str:
        return f"[{listed([f'{value:g}' for value in result.fingerprint.get(name, [])], 12)}]"

    names = changed_series(pair.old, pair.new)
    changes = (f"{name} {series(pair.old, name)} -> {series(pair.new, name)}" for name in names)
    return f"In {pair.new.case}: {'; '.join(changes)}"
