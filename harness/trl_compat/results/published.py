"""The results that ship with the package."""

from __future__ import annotations

from trl_compat import paths
from trl_compat.results.file import read
from trl_compat.results.merge import assemble
from trl_compat.results.record import CaseInfo, Result, Results, StackInfo


def published() -> Results:
    """All the shipped results files as one record. Where they disagree, the newest run wins."""
    folder = paths.shipped("reports/published")
    files = sorted([*folder.glob("*.json"), *folder.glob("*.json.gz")])
    parts = sorted(map(read, files), key=_last_started, reverse=True)

    cases: dict[str, CaseInfo] = {}
    stacks: dict[str, StackInfo] = {}
    results: dict[tuple[str, ...], Result] = {}
    for part in parts:
        cases = part.cases | cases
        settled = {result.stack for result in results.values() if result.outcome != "not-run"}
        for plan_id, info in part.stacks.items():
            if plan_id not in stacks or (stacks[plan_id].stack is None and plan_id not in settled):
                stacks[plan_id] = info
        # What was measured on a lock that a newer run replaced says nothing of the new one.
        current = {key for key, info in part.stacks.items() if info.stack == stacks[key].stack}
        for result in part.results:
            newer = results.get(result.key)
            if result.stack in current and (newer is None or newer.outcome == "not-run"):
                results[result.key] = result
    return assemble(parts, cases, stacks, results.values())


def _last_started(results: Results) -> str:
    return max((run.started for run in results.runs), default="")
