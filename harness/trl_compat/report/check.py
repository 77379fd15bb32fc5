"""The answer of `check`, as text and as JSON."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from trl_compat.advice.answer import Answer, Finding
from trl_compat.advice.basis import Basis
from trl_compat.advice.cures import Cure, Cures
from trl_compat.advice.harm import Harm
from trl_compat.advice.installing import Conflict
from trl_compat.model.modes import DEVICES, MODES, SHARDED
from trl_compat.model.stack import CORE
from trl_compat.report import spans
from trl_compat.report.text import one_line
from trl_compat.report.wording import counted, only_on

VERDICTS = {0: "clear", 1: "strikes", 3: "unknown"}
_MOST_FAILURES = 8
_COMMON = {
    Harm.STOPS: "Stops training altogether:",
    Harm.SILENT: "Wrong results without an error, in common setups:",
    Harm.CRASHES: "Crashes or hangs, in common setups:",
}
_OLDER = "Only with older releases than an installer would choose from your ranges:"
_ABOUT_PINS = (
    "Each Pin line fits your other pins by the releases' declared requirements, cures one problem, "
    "and was not run. It may change the API: `trl-compat suggest --code PATH` weighs all that."
)
_RARE = "Only with a rarer trainer or setting:"


def lines(answer: Answer, avoiding: Cures, *, everything: bool = False) -> Iterator[str]:
    yield verdict(answer)
    yield one_line(_versions(answer), 500)
    yield from (f"  {spans.taken_for(name, answer)}" for name in answer.spans)
    yield from further_verdicts(answer)
    for conflict in answer.conflicts:
        yield from ("", f"Broken requirement: {one_line(conflict.problem)}.")
        yield f"  {_ending(conflict, avoiding.get(conflict.problem, ()))}"
    for title, group in groupby(answer.threats, _title):
        yield from ("", title)
        for finding in group:
            yield from _described(finding, answer, avoiding)
    if any(avoiding.values()):
        yield from ("", _ABOUT_PINS)
    yield from notes(answer, everything=everything)
    clear = answer.having("clear")
    if clear:
        yield ""
        yield f"Not striking: {counted(len(clear), 'known bug')} ({_labels(clear)})."
    yield from (f"  {heading(finding)}" for finding in clear if everything)
    yield from basis_lines(answer)


def verdict(answer: Answer) -> str:
    """One sentence, on the gravest thing that was found."""
    if said := _faults(answer):
        return said[0]
    if answer.in_part:
        found = f"{_strike(answer.in_part)} {spans.part(answer)}"
        return f"Could not tell for sure, but {found}: {_gist(answer)}."
    if answer.exit_code:
        return "Could not tell: this stack is unknown, in whole or in part."
    if answer.having("fixed") or answer.having("waived"):
        return "No known bug strikes here, once your fixes and waivers are counted."
    return "No known bug strikes here."


def further_verdicts(answer: Answer) -> list[str]:
    return _faults(answer)[1:]


def _faults(answer: Answer) -> list[str]:
    said = list(answer.unusable)
    if answer.conflicts and answer.given.complete:
        said.insert(0, "These packages do not meet each other's requirements.")
    elif answer.conflicts:
        said.insert(0, "These pins cannot be installed together.")
    if striking := answer.having("strikes"):
        more = f", and {len(answer.in_part)} more {spans.part(answer)}" * bool(answer.in_part)
        said.append(f"{_strike(striking)} here ({_labels(striking)}){more}: {_gist(answer)}.")
    return said


def _strike(findings: Sequence[Finding]) -> str:
    return f"{counted(len(findings), 'known bug')} strike{'s' * (len(findings) == 1)}"


def _gist(answer: Answer) -> str:
    """The worst bug, and how far the fixes go."""
    striking = answer.threats
    worst, count = striking[0], len(striking)
    does = {Harm.STOPS: "stops training", Harm.SILENT: "gives wrong results without an error"}
    first = f"{worst.bug.id} {does.get(worst.harm, 'crashes or hangs')}"
    first += " in a rarer setup" * (not worst.common)
    if worst.where:
        newest = spans.takes_in_newest(worst, answer)
        first += " with the newest releases you allow" if newest else " on some releases"
    closed = sum(finding.fix == "verified" for finding in striking)
    if count == 1:
        return f"{first}, and {'a fix closes it' if closed else 'has no verified fix'}"
    how_many = {0: "none", count: "them all"}.get(closed, f"{closed} of them")
    return f"at worst {first}, and the fixes close {how_many}"


def _title(finding: Finding) -> str:
    if finding.spares_newest:
        return _OLDER
    return _COMMON[finding.harm] if finding.common else _RARE


def _described(finding: Finding, answer: Answer, avoiding: Cures) -> Iterator[str]:
    if finding.spares_newest and finding.bug.id not in avoiding:
        yield f"  {heading(finding)}: with {spans.where(finding, answer)}."
        return
    yield f"  {heading(finding)}: {one_line(finding.bug.info.summary)}"
    if finding.where:
        yield f"    Strikes with: {spans.where(finding, answer)}."
    yield f"    Report: {finding.bug.info.report}"
    yield from (f"    {line}" for line in _cures(finding, avoiding.get(finding.bug.id, ())))


def heading(finding: Finding) -> str:
    modes = {*finding.modes, *finding.bug.info.strikes_in}
    one_mode = [f"{mode} only" for mode in modes if len(modes) == 1]
    silent = ["silent"] if finding.bug.info.silent and finding.status != "clear" else []
    label = "inferred" if finding.where else finding.label
    words = [label, *one_mode, only_on(finding.bug.info), *silent]
    return f"{finding.bug.id} ({', '.join(filter(None, words))})"


def basis_lines(answer: Answer) -> Iterator[str]:
    """The measured stacks that the answer is based on, and what it leaves untested."""
    if not (near := [basis for basis in answer.bases if basis.holds]):
        return
    yield from _section("Seen to train, on the nearest measured stack:", list(map(_basis, near)))
    given = answer.given
    unpinned = [name for name in CORE if name not in given.versions and not given.complete]
    others = [MODES[mode].label for mode in SHARDED if mode not in answer.modes]
    untested = f"{', '.join(['your own model, data and options', *others])} and vLLM"
    open_ones = f", nor what your installer picks for {', '.join(unpinned)}" * bool(unpinned)
    yield f"Not tested: {untested}{open_ones}. Nearly all measurements are from CPUs."


def fix_call(finding: Finding) -> str:
    return "fixes.apply(numerics=True)" if finding.bug.info.numerics else "fixes.apply()"


def notes(answer: Answer, *, everything: bool = False) -> Iterator[str]:
    """The sections on unknown, fixed and waived bugs, and on unexplained failures."""
    reasons: dict[str, list[str]] = defaultdict(list, {doubt: [] for doubt in answer.doubts})
    for finding in answer.having("unknown"):
        for doubt in () if finding.where else finding.doubts:
            reasons[doubt].append(finding.bug.id)
    unknown = [
        f"{one_line(doubt, 500)}{': ' + _some(ids) if ids else ''}."
        for doubt, ids in reasons.items()
    ]
    if unknown:
        unknown.append("To find out, run `trl-compat matrix --stack PINS`, or `matrix --here`.")
    yield from _section("Unknown:", unknown)
    yield from _section("Cured by the fixes:", list(map(heading, answer.having("fixed"))))
    waived = [
        f"{heading(finding)}: {one_line(finding.waiver.reason)}"
        for finding in answer.having("waived")
        if finding.waiver
    ]
    yield from _section("Waived:", waived)
    expired = [f"{one_line(waiver.case)}, on {waiver.expires}" for waiver in answer.expired]
    yield from _section("Waivers that have expired:", expired)
    modes: dict[str, list[str]] = defaultdict(list)
    for result in answer.failures:
        modes[result.case].append(result.mode)
    why = {result.case: result.reason for result in reversed(answer.failures)}
    failed = [f"{case} ({', '.join(modes[case])}): {one_line(why[case], 110)}" for case in modes]
    if len(failed) > _MOST_FAILURES and not everything:
        more = len(failed) - _MOST_FAILURES
        failed[_MOST_FAILURES:] = [f"And {more} more, which `check --all` lists."]
    yield from _section("Measured to fail on these versions, by no known bug:", failed)


def document(answer: Answer, avoiding: Cures, *, everything: bool = False) -> dict[str, Any]:
    given = answer.given
    return {
        "verdict": VERDICTS[answer.exit_code],
        "exit_code": answer.exit_code,
        "packages": {name: given.versions[name] for name in CORE if name in given.versions},
        "bugs": [
            _entry(finding, avoiding.get(finding.bug.id, ()))
            for finding in answer.findings
            if everything or finding.status != "clear"
        ],
        "not_striking": dict(Counter(finding.label for finding in answer.having("clear"))),
        "spans": {name: span.releases for name, span in answer.spans.items()},
        "doubts": list(answer.doubts),
        "unusable": list(answer.unusable),
        "failures": [
            {"case": one.case, "mode": one.mode, "variant": one.variant, "reason": one.reason}
            for one in answer.failures
        ],
        "expired_waivers": [waiver.case for waiver in answer.expired],
        "conflicts": [
            {
                "problem": one.problem,
                "packages": one.packages,
                **_pin_keys(avoiding.get(one.problem, ())),
            }
            for one in answer.conflicts
        ],
        "basis": [
            {
                "trainers": one.trainers,
                "near": one.holds,
                "packages": dict(one.packages),
                "too_far": one.too_far,
            }
            for one in answer.bases
        ],
    }


def _basis(basis: Basis) -> str:
    stack = ", ".join(f"{name} {basis.packages[name]}" for name in CORE if name in basis.packages)
    few = "" if basis.all_contracts else " (few other contracts ran there)"
    return f"{', '.join(basis.trainers)}: {stack}{few}"


def _pin(cure: Cure) -> str:
    first, *others = map(one_line, cure.pins)
    major = f" (another major version of {' and '.join(cure.majors)})" * bool(cure.majors)
    return f"{first}{' with ' * bool(others)}{' and '.join(others)}{major}"


def _pin_keys(cures: Sequence[Cure]) -> dict[str, list[str]]:
    return {
        "pin": cures[0].pins if cures else [],
        "avoid_with": [cure.pins[0] for cure in cures if len(cure.pins) == 1],
    }


def _ending(conflict: Conflict, cures: Sequence[Cure]) -> str:
    # Either side of a conflict may give way, and only the user knows which of them matters.
    sides = {next(iter({**cure.versions, **cure.bounds})): cure for cure in reversed(cures)}
    pins = [_pin(cure) for cure in cures if cure in sides.values()]
    ways = [f"Pin: {', or '.join(pins)}."] * bool(pins)
    ways += ["Another Python may do too." if pins else "Use another Python."] * conflict.of_python
    return " ".join(ways) or "No one change ends it. `trl-compat suggest` looks for pins that do."


def _entry(finding: Finding, cures: Sequence[Cure]) -> dict[str, Any]:
    info = finding.bug.info
    return {
        "case": finding.bug.id,
        "status": finding.status,
        "label": finding.label,
        "modes": finding.modes,
        "devices": info.strikes_on,
        "summary": info.summary,
        "report": info.report,
        "silent": info.silent,
        "strikes": info.strikes,
        "doubts": finding.doubts,
        "fix": fix_call(finding) if finding.fix else None,
        "fix_verified": finding.fix == "verified",
        "no_fix": info.no_fix,
        **_pin_keys(cures),
        "harm": finding.harm.name.lower(),
        "common": finding.common,
        "strikes_with": finding.where,
        "waiver": finding.waiver.reason if finding.waiver else None,
    }


def _cures(finding: Finding, cures: Sequence[Cure]) -> Iterator[str]:
    if finding.fix:
        unverified = ", which measurements have yet to verify" * (finding.fix == "unverified")
        yield f"Fix: {fix_call(finding)}{unverified}."
    elif off := [MODES[m].label for m in finding.modes if m in finding.bug.info.stands_down_in]:
        yield f"Its fix turns itself off under {' and '.join(off)}."
    else:
        yield f"No fix for these versions. {one_line(finding.bug.info.no_fix)}".rstrip()
    yield f"Pin: {_pin(cures[0])}." if cures else "No small change of your pins avoids it."
    for device in set(DEVICES) - set(finding.bug.info.strikes_on):
        yield f"A job on {device} is spared, and `--trains-on {device}` leaves this out."


def _versions(answer: Answer) -> str:
    given = answer.given

    def one(name: str) -> str:
        if name in given.from_source:
            return f"{name} from source"
        if name in answer.spans and answer.spans[name].bounds:
            return f"{name} {answer.spans[name].bounds}"
        return f"{name} {given.versions.get(name, 'absent' if given.complete else 'unpinned')}"

    return ", ".join(map(one, CORE))


def _labels(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.label for finding in findings)
    return ", ".join(f"{counts[label]} {label}" for label in sorted(counts, reverse=True))


def _some(ids: Sequence[str]) -> str:
    return ", ".join(ids) if len(ids) <= 6 else f"{', '.join(ids[:5])} and {len(ids) - 5} more"


def _section(title: str, entries: Sequence[str]) -> Iterator[str]:
    if entries:
        yield from ("", title, *(f"  {entry}" for entry in entries))
