"""The results that ship with the package."""

from __future__ import annotations

import contextlib
import gzip
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from trl_compat import paths
from trl_compat.results.file import FORMAT, VERSION, read
from trl_compat.results.merge import assemble
from trl_compat.results.record import CaseInfo, Result, Results, Run, StackInfo


def published(*, outcomes_only: bool = False) -> Results:
    """All the shipped results files as one record. Where they disagree, the newest run wins.

    `outcomes_only` is several times as fast. It leaves out the evidence, keeps the results in no
    order, and skips the consistency checks, which the test suite runs on the shipped files.
    """
    parts = list(map(outcomes if outcomes_only else read, files()))
    joined = newest_of(parts)
    return joined if outcomes_only else assemble(parts, joined.cases, joined.stacks, joined.results)


def files() -> list[Path]:
    folder = paths.shipped("reports/published")
    return sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])


def updated(records: Iterable[Results]) -> Results:
    """The newest of each result, fit to be published: what was not run is left out."""
    parts = list(records)
    joined = newest_of(parts)
    results = [result for result in joined.results if result.outcome != "not-run"]
    kept = set(map(id, results))
    used = [part for part in parts if any(id(result) in kept for result in part.results)]
    stacks = {result.stack: joined.stacks[result.stack] for result in results}
    return assemble(used, joined.cases, stacks, results)


def newest_of(records: Iterable[Results]) -> Results:
    """One record, without evidence, that has the newest of each result."""
    parts = sorted(records, key=_last_started, reverse=True)
    parts_with = Counter(plan_id for part in parts for plan_id in part.stacks)
    cases: dict[str, CaseInfo] = {}
    stacks: dict[str, StackInfo] = {}
    in_one_part: list[Result] = []
    results: dict[tuple[str, ...], Result] = {}
    settled: set[str] = set()
    for part in parts:
        cases = part.cases | cases
        for plan_id, info in part.stacks.items():
            if plan_id not in stacks or (stacks[plan_id].stack is None and plan_id not in settled):
                stacks[plan_id] = info
        # What was measured on a lock that a newer run replaced says nothing of the new one.
        current = {key for key, info in part.stacks.items() if info.stack == stacks[key].stack}
        for result in part.results:
            if parts_with[result.stack] == 1:
                in_one_part.append(result)
            elif result.stack in current:
                newer = results.get(key := result.key)
                # A file is dated by its last run, but may hold results from before the hashes.
                if (
                    newer is None
                    or newer.outcome == "not-run"
                    or (result.case_hash and not newer.case_hash)
                ):
                    results[key] = result
                if result.outcome != "not-run":
                    settled.add(result.stack)
    runs = [run for part in parts for run in part.runs]
    return Results(runs, cases, stacks, [*in_one_part, *results.values()], {})


class _Outcomes(msgspec.Struct):
    format: str
    version: int
    runs: list[Run]
    cases: dict[str, CaseInfo]
    stacks: dict[str, StackInfo]
    results: list[Result]


def outcomes(path: Path) -> Results:
    """One file, without its evidence."""
    with contextlib.suppress(OSError, EOFError, ValueError, zlib.error, msgspec.DecodeError):
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix == ".gz" else data
        found = msgspec.json.decode(data, type=_Outcomes, strict=False)
        if (found.format, found.version) == (FORMAT, VERSION):
            return Results(found.runs, found.cases, found.stacks, found.results, {})
    # The full reader upgrades an older format, and says where a file is damaged.
    return read(path)


def _last_started(results: Results) -> str:
    return max((run.started for run in results.runs), default="")
