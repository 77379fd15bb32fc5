"""The rules of `explain`, and the records of each release's API, as data for `templates/rules/`."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import cast

import msgspec

from trl_compat.advice.explain import (
    answer,
    api_changes,
    frames,
    known_bugs,
    log,
    misfits,
    proofs,
    refusals,
    versions,
)
from trl_compat.advice.explain.bug_causes import cause_of
from trl_compat.kit.cases import Case
from trl_compat.kit.signatures import Dies, Hangs, Raises, Signature
from trl_compat.model.ranges import Ranges
from trl_compat.releases import api
from trl_compat.releases.api import differences, stack
from trl_compat.report.page.patterns import constants, pattern
from trl_compat.results.record import CaseInfo
from trl_compat.runner.case_set import CaseSet


def rules(case_set: CaseSet) -> dict[str, object]:
    infos = case_set.describe()
    return {
        **constants(answer, "_START"),
        **constants(log, "_LONGEST_MESSAGE _MOST_FAILURES _WINDOW _LONGEST_BARE _FRAME_STYLES"),
        **constants(log, "_COLOUR _RANK _TOKEN _BOXED _WORTH_READING _ABORTED _ECHO_TYPES _ECHO"),
        **constants(frames, "_INSTALLED _STANDARD _CHECKOUT _SHORTENED _WRAPPERS"),
        **constants(frames, "_BARE _LIBRARY_FILE"),
        **constants(known_bugs, "_TELLING _STEMS _METRICS _METHOD_OF"),
        **constants(known_bugs, "_TRAINER_FILE _TRAINER_CLASS _TRAINER_WORD"),
        **constants(refusals, "_KEYWORD _TOO_MANY _IMPORT _OF_MODULE _MODULE _ATTRIBUTE"),
        **constants(refusals, "_OPTIONS _SCRIPT"),
        **constants(misfits, "_RESOLVER _IMPOSSIBLE _REQUESTED _OF_AN_INTERFACE"),
        **constants(api_changes, "_TRAINER _ARGUMENTS _LOAD _MODEL _FIRST_READ _CONFIG_OF"),
        **constants(versions, "_STATES _MOST_LINES"),
        "complaints": [
            (pattern(text), describe(cast("re.Match[str]", _Blanks(re.compile(text)))))
            for text, describe in misfits._COMPLAINTS
        ],
        "bugs": [_bug(case, infos[case.id]) for case in case_set.known if case.signature],
    }


def api_records() -> dict[str, object]:
    records = {name: api.load().record(name) for name in api.PACKAGES}
    spellings: dict[object, set[str]] = defaultdict(set)
    for record in records.values():
        entries = msgspec.json.decode(msgspec.json.encode(record.entries))
        for default in {key.partition("=")[2] for entry in entries.values() for key in entry}:
            meaning = differences._meaning(default)
            is_number = isinstance(meaning, int | float)
            spellings[meaning if is_number else repr(meaning)].add(default)
    return {
        "records": {
            name: {"releases": record.releases, "entries": record.entries}
            for name, record in records.items()
        },
        "sameDefaults": sorted(sorted(some) for some in spellings.values() if len(some) > 1),
        "replacements": [{**vars(row), "text": row.text} for row in api.REPLACEMENTS],
        **constants(stack, "WORKING BROKEN _MARKS _MOST_HOPS _REFUSED_UNLESS_NAMED"),
    }


class _Blanks:
    """Stands in for a match, so that a sentence keeps `{name}` where the group `name` goes."""

    def __init__(self, compiled: re.Pattern[str]) -> None:
        self._groups = {name: f"{{{name}}}" for name in compiled.groupindex}

    def __getitem__(self, name: str) -> str:
        return self._groups[name]

    def groupdict(self) -> dict[str, str]:
        return self._groups


def _bug(case: Case, info: CaseInfo) -> dict[str, object]:
    assert case.signature
    frameless = known_bugs.Match(case, log.Error("", ""), (), ())
    fixed, unfixed = (
        cause_of(frameless, one, {}) for one in (info, msgspec.structs.replace(info, has_fix=False))
    )
    return {
        "id": case.id,
        "trainer": case.trainer,
        "own": [case.trainer, *case.also],
        "inTrainer": known_bugs.is_in_a_trainer(case),
        "common": case.id in proofs.COMMON,
        "alsoSays": pattern(proofs.ALSO_SAYS.get(case.id, "")),
        "signatures": [_signature(case, one) for one in case.signature.alternatives],
        "strikes": case.strikes.specifiers,
        "fixedIn": Ranges(info.fix_when).specifiers,
        "numerics": info.numerics,
        "cause": fixed,
        "curesWithoutFix": unfixed.cures,
    }


def _signature(case: Case, signature: Signature) -> dict[str, object]:
    own: dict[str, str] = {}
    if isinstance(signature, Raises):
        type = known_bugs.type_name(signature)
        own = {"kind": "raises", "type": type, "says": signature.message, "cause": signature.cause}
    elif isinstance(signature, Dies):
        own = {"kind": "dies", "says": signature.says}
    elif isinstance(signature, Hangs):
        own = {"kind": "hangs"}
    return {**own, "at": known_bugs.places(case, signature)}
