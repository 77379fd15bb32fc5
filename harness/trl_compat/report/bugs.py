"""All that is known of each bug: its declaration, its source and what was measured of it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from trl_compat import paths
from trl_compat.model.outcomes import OUTCOMES
from trl_compat.model.ranges import Ranges
from trl_compat.report import wording
from trl_compat.report.grid import natural
from trl_compat.results.record import CaseInfo, Result, Results
from trl_compat.results.verdict import declared
from trl_compat.results.verification import Verification, verify
from trl_compat.runner.case_set import CaseSet

#: Distinct error messages of one bug that a search looks through.
_MOST_MESSAGES = 6


class Release(msgspec.Struct, frozen=True):
    """What a repro did on stock, in the stacks that have one release of a package."""

    version: str
    #: `bug`, `pass`, or `mixed` where other packages decide. Else the outcome that it had.
    state: str
    declared: bool


class Bug(msgspec.Struct, frozen=True):
    id: str
    case: CaseInfo
    #: Paragraphs, from the docstrings of the repro and of the fix.
    explanation: list[str]
    fix: list[str]
    source: str
    #: For each package that its range bounds, oldest release first.
    strips: dict[str, list[Release]]
    #: For each such package, the measured release from which it no longer strikes.
    cured_by: list[str]
    verified: bool
    verification: str
    messages: list[str]
    #: The device that it needs, in words.
    device: str = ""


def bugs(results: Results, case_set: CaseSet) -> list[Bug]:
    """Each repro of `results`. One that `case_set` lacks has no source and no explanation."""
    stock: dict[str, list[Result]] = defaultdict(list)
    for result in results.results:
        if result.variant == "stock":
            stock[result.case].append(result)
    found = []
    for id, evidence in sorted(verify(results).items()):
        case = results.cases[id]
        source = _read(case_set.cases[id].file) if id in case_set.cases else ""
        fix = paths.PACKAGE / "fixes" / "_bundled" / f"{id.replace('-', '_')}.py"
        strips = {
            name: _strip(name, case, stock[id], results)
            for name in sorted(Ranges(case.strikes).packages or {"trl"}, key="trl".__ne__)
        }
        found.append(
            Bug(
                id,
                case,
                explanation=_paragraphs(source)[1:],
                fix=_paragraphs(_read(fix)) if source and case.has_fix else [],
                source=source,
                strips=strips,
                cured_by=[
                    f"{n} {v}" for n, strip in strips.items() if (v := _cured_by(n, strip, case))
                ],
                verified=evidence.verified,
                verification=_in_words(case, evidence),
                messages=_messages(evidence.struck, results),
                device=wording.only_on(case),
            )
        )
    return found


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _paragraphs(source: str) -> list[str]:
    docstring = ast.get_docstring(ast.parse(source)) or ""
    return [" ".join(paragraph.split()) for paragraph in docstring.split("\n\n") if paragraph]


def _strip(name: str, case: CaseInfo, stock: Sequence[Result], results: Results) -> list[Release]:
    outcomes: dict[str, set[str]] = defaultdict(set)
    inside = set()
    for result in stock:
        stack = results.stacks[result.stack]
        if result.mode in case.strikes_in and name in stack.packages:
            version = stack.packages[name].partition("+")[0]
            outcomes[version].add(result.outcome)
            if declared(case, stack, result.mode):
                inside.add(version)
    return [
        Release(version, _state(outcomes[version]), version in inside)
        for version in sorted(outcomes, key=natural)
    ]


def _state(outcomes: set[str]) -> str:
    if {"bug", "pass"} <= outcomes:
        return "mixed"
    return next(outcome for outcome in ("bug", *OUTCOMES) if outcome in outcomes)


def _cured_by(name: str, strip: Sequence[Release], case: CaseInfo) -> str:
    """The first passing release after the range that is outside it with any other packages."""
    last = max((at for at, one in enumerate(strip) if one.declared), default=len(strip))
    bounds = [alternative.get(name) for alternative in Ranges(case.strikes).alternatives]
    for release in strip[last + 1 :]:
        if release.state == "pass" and all(one and release.version not in one for one in bounds):
            return release.version
    return ""


def _in_words(case: CaseInfo, found: Verification) -> str:
    if not found.struck:
        return "The bug was not seen in these results."
    said = [f"The bug struck in {wording.counted(len(found.struck), 'result')} on stock."]
    if found.against:
        said.append(
            f"Its range is contradicted by {wording.counted(len(found.against), 'result')}."
        )
    if case.has_fix:
        among = {"alone": "alone", "default": "in the default set", "fixed": "with all the rest"}
        cured = [f"{len(found.cured[k])} {words}" for k, words in among.items() if k in found.cured]
        said.append(f"The fix cured {', '.join(cured)}." if cured else "No cure was seen.")
        if found.uncured:
            said.append(f"It left {len(found.uncured)} uncured.")
        others = wording.counted(len(found.unharmed), "result")
        said.append(f"With it on, {others} of other cases passed.")
        said.append(f"It harmed {len(found.harmed) or 'none'}.")
    return " ".join(said)


def _messages(struck: Sequence[Result], results: Results) -> list[str]:
    said: dict[str, None] = {}
    for result in struck:
        evidence = results.evidence.get(result.evidence)
        causes = [link.message[:200] for link in evidence.first.chain[1:]] if evidence else []
        said[" ".join([result.reason, *causes])] = None
    return list(said)[:_MOST_MESSAGES]
