"""All that `check` knows, as data for `templates/rules/`. It is the same in every page."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from trl_compat.advice import basis, installing
from trl_compat.advice.harm import harm_of, is_common
from trl_compat.advice.knowledge import Bug, Knowledge
from trl_compat.model import modes, trainers
from trl_compat.model.outcomes import MEASURED
from trl_compat.model.stack import NAME
from trl_compat.pins import report_words, sentences
from trl_compat.pins.formats import install_log, pasted
from trl_compat.pins.formats.table import FORMATS
from trl_compat.releases.catalogue import Release
from trl_compat.report import wording
from trl_compat.report.page.patterns import constants, pattern
from trl_compat.results.recommend import concerns, vital
from trl_compat.results.record import Result
from trl_compat.worker import variants

_PYTHONS = installing._PYTHONS
_PLAIN_RUNS = {f"{name}-trains": name for name in trainers.NAMES}
#: The readers that `rules/pins.js` has a counterpart of. For any other, it gives the command.
_READ_BY_THE_PAGE = (
    *("shell_script:", "conda", "pasted:read_pasted"),
    *("install_log:", "prose:", "requirements:"),
)


def tables(knowledge: Knowledge) -> dict[str, object]:
    runs = list(knowledge.runs_on(knowledge.measured))
    catalogue, stopped = knowledge.catalogue, _stopped(runs)
    return {
        "packages": knowledge.packages,
        "ran": {name: list(map(str, knowledge.ran(name))) for name in knowledge.packages},
        "candidates": {name: knowledge.candidates(name) for name in knowledge.packages},
        "pythons": _PYTHONS,
        "catalogue": {name: _releases(name, knowledge) for name in catalogue.names},
        "requires": {name: list(_requirements(name, knowledge)) for name in catalogue.names},
        "bugs": [_bug(bug, knowledge, stopped[id]) for id, bug in knowledge.bugs.items()],
        "usualTrainers": knowledge.usual_trainers,
        "vital": {name: vital(name) for name in trainers.NAMES},
        "sharded": modes.SHARDED,
        "steps": basis.STEPS,
        "lags": [basis.TRL_LAG.days, basis.TRANSFORMERS_LAG.days],
        "contradictions": list(knowledge.contradictions()),
        "pins": _pin_rules(),
        **_measurements(knowledge, runs),
    }


def _releases(name: str, knowledge: Knowledge) -> list[dict[str, object]]:
    return [
        {
            "version": release.version,
            "day": release.uploaded[:10],
            "yanked": release.yanked,
            "notOn": _obstacles(release.requires_python, release.last_python),
        }
        for release in knowledge.catalogue.releases(name)
    ]


@cache
def _obstacles(requires: str, last: str) -> dict[str, str]:
    """Each Python on which a release does not install, and why."""
    release = Release("", "", requires_python=requires, last_python=last)
    return {
        python: f"has no wheel for a Python after {last}"
        if release.supports(f"{python}.99")
        else f"requires Python {requires}"
        for python in _PYTHONS
        if not release.installs_on(python)
    }


def _requirements(name: str, knowledge: Knowledge) -> Iterator[dict[str, object]]:
    """Each requirement of any release, with its markers evaluated, and the releases' places."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, release in enumerate(knowledge.catalogue.releases(name)):
        for line in knowledge.requirements.of(name, release.version) or ():
            places[line].append(place)
    for line in sorted(places):
        extra = "".join(re.findall(r"extra == '([^']*)'", line)[:1])
        tried = _PYTHONS if "python_" in line else _PYTHONS[:1]
        found = {python: installing.parsed(line, python, extra) for python in tried}
        if wanted := next(filter(None, found.values()), None):
            yield {
                "on": wanted[0],
                "bounds": wanted[1],
                "extra": extra,
                "notOn": [python for python in found if not found[python]],
                "places": places[line],
            }


def _stopped(runs: Iterable[Result]) -> dict[str, set[str]]:
    """For each bug, the trainers whose plainest run it was seen to block."""
    found: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        if run.outcome == "blocked" and run.case in _PLAIN_RUNS and run.mode in modes.DEFAULT:
            found[run.blocked_by].add(_PLAIN_RUNS[run.case])
    return found


def _bug(bug: Bug, knowledge: Knowledge, stopped: set[str]) -> dict[str, object]:
    info, verification = bug.info, knowledge.verification[bug.id]
    sharded = knowledge.survey.sharded.get(bug.id, {})
    return {
        "id": bug.id,
        "info": {name: getattr(info, name) for name in info.__struct_fields__},
        "trainers": bug.trainers(()),
        "strikes": bug.strikes.specifiers,
        "fixedIn": bug.fixed_in.specifiers,
        "needs": [ranges.specifiers for ranges in bug.needed_versions],
        "curedByInstalling": bug.cured_by_installing,
        "lackingOption": sorted(map(str, filter(None, knowledge.lacking_option(bug.id)))),
        "sharded": sharded,
        "untried": [m for m in modes.NAMES if modes.never_tried(m, info.strikes_in, info.clear_in)],
        "harm": harm_of(bug, knowledge).value,
        "stopped": sorted(stopped),
        # For a reader who names no trainer, and for one who does.
        "common": [is_common(bug, knowledge, named) for named in ((), trainers.NAMES)],
        "confirmed": verification.confirmed,
        "contradicted": verification.contradicted,
        "verified": verification.verified,
        "device": wording.only_on(info),
    }


def _measurements(knowledge: Knowledge, measured: Iterable[Result]) -> dict[str, object]:
    """Each measured stack, with the runs that decide answers: repros, plain runs, failures."""
    cases, compared = knowledge.results.cases, {*knowledge.packages, *basis.STEPS}
    on_stack: dict[str, list[Result]] = defaultdict(list)
    for run in measured:
        on_stack[run.stack].append(run)
    failing = {run.case for runs in on_stack.values() for run in runs if run.outcome == "fail"}
    trained = {mode: knowledge.trained([mode]) for mode in modes.NAMES}
    kinds: dict[tuple[str, ...], int] = {}

    def decides(run: Result) -> bool:
        is_told = run.outcome in MEASURED or run.outcome == "flaky"
        is_wanted = run.case in knowledge.bugs or run.case in _PLAIN_RUNS
        return run.case in failing or (is_told and is_wanted)

    stacks = [
        {
            "id": id,
            "lock": {name: lock[name] for name in lock if name in compared},
            "trained": {mode: sorted(some[id]) for mode, some in trained.items() if some[id]},
            "thorough": knowledge.ran_all_contracts(id),
            "runs": [
                kinds.setdefault((run.case, run.mode, run.variant, run.outcome), len(kinds))
                for run in on_stack[id]
                if decides(run)
            ],
        }
        for id, lock in knowledge.measured.items()
    ]
    runs = [
        (case, mode, variant, outcome, _has_own_fix(case, variant, knowledge))
        for case, mode, variant, outcome in kinds
    ]
    concerned = {
        id: [name for name in trainers.NAMES if concerns(cases[id], name)] for id in sorted(failing)
    }
    return {"stacks": stacks, "runs": runs, "failing": concerned}


def _has_own_fix(case: str, variant: str, knowledge: Knowledge) -> bool:
    bug = knowledge.bugs.get(case)
    return bool(bug and variants.includes(variant, case, numerics=bug.info.numerics))


def _pin_rules() -> dict[str, object]:
    unread = (
        one for one in FORMATS if one.content and not one.reader.startswith(_READ_BY_THE_PAGE)
    )
    return {
        "NAME": NAME,
        "unread": [(one.label, pattern(one.content, re.MULTILINE)) for one in unread],
        **constants(report_words, "KNOWN _RENAMED"),
        **constants(pasted, "_DECORATION _HEADING _FIELD _ROW _ABSENT"),
        **constants(install_log, "_BUILT _PIP_LIST _PROGRESS"),
        **constants(sentences, "_VERSION _SOURCE _WORKAROUND"),
        **constants(sentences, "_QUOTED_BEFORE _DOUBT_BEFORE _DOUBT_AFTER"),
    }
