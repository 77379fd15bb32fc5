"""The knowledge that ships with the package, loaded without reading every published result.

`python -m trl_compat.advice.published_knowledge` writes the index that makes this possible. With
an index that is out of date the answers are the same, and slower.
"""

from __future__ import annotations

import contextlib
import gzip
import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from trl_compat import paths
from trl_compat.advice.knowledge import Knowledge
from trl_compat.advice.survey import Survey
from trl_compat.releases.catalogue import Catalogue
from trl_compat.releases.requirements import Requirements
from trl_compat.results import published
from trl_compat.results.record import CaseInfo, Result, Results, StackInfo
from trl_compat.runner.case_set import CaseSet


class Index(msgspec.Struct):
    #: A hash of the published files and of the bugs' declarations.
    made_from: str
    survey: Survey
    stacks: dict[str, StackInfo]
    #: The published contracts, and the repros that are no longer declared.
    other_cases: dict[str, CaseInfo]
    #: For each published file, its stacks.
    files: dict[str, list[str]]


def index_file() -> Path:
    return paths.shipped("reports/published/index.msgpack.gz")


def knowledge_of(results: Results, case_set: CaseSet) -> Knowledge:
    needs = {case.id: case.needs for case in case_set.known}
    controls = {case.id: case.control for case in case_set.known}
    catalogue, requirements = Catalogue.load(), Requirements.load()
    return Knowledge(results, case_set.describe(), needs, catalogue, requirements, controls)


def load(case_set: CaseSet) -> Knowledge:
    """Its `results` has the stacks and cases, and may lack the results: use `runs_on`."""
    with contextlib.suppress(OSError, EOFError, msgspec.DecodeError):
        index = msgspec.msgpack.decode(gzip.decompress(index_file().read_bytes()), type=Index)
        results = Results([], index.other_cases, index.stacks, [], {})
        knowledge = knowledge_of(results, case_set)
        if index.made_from == _sources(knowledge):
            knowledge.survey = index.survey
            knowledge.runs_on = lambda stacks: _runs_on(stacks, index)
            return knowledge
    return knowledge_of(published.published(outcomes_only=True), case_set)


def make_index(case_set: CaseSet) -> Index:
    parts = {file.name: published.outcomes(file) for file in published.files()}
    results = published.newest_of(parts.values())
    knowledge = knowledge_of(results, case_set)
    return Index(
        _sources(knowledge),
        knowledge.survey,
        results.stacks,
        {id: knowledge.results.cases[id] for id in results.cases if id not in knowledge.bugs},
        {name: list(part.stacks) for name, part in parts.items()},
    )


def _sources(knowledge: Knowledge) -> str:
    bugs = {id: (bug.info, bug.needed_options) for id, bug in knowledge.bugs.items()}
    found = hashlib.sha256(msgspec.json.encode(bugs, order="sorted"))
    for file in published.files():
        found.update(file.read_bytes())
    return found.hexdigest()


def _runs_on(stacks: Collection[str], index: Index) -> Iterable[Result]:
    wanted = set(stacks)
    files = (file for file in published.files() if wanted.intersection(index.files[file.name]))
    parts = [
        msgspec.structs.replace(part, results=[r for r in part.results if r.stack in wanted])
        for part in map(published.outcomes, files)
    ]
    return published.newest_of(parts).results


if __name__ == "__main__":
    encoded = msgspec.msgpack.encode(make_index(CaseSet()))
    index_file().write_bytes(gzip.compress(encoded, mtime=0))
