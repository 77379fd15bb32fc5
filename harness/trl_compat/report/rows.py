"""Results as flat rows: what `show --format jsonl` prints, one a line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from trl_compat.report.grid import Grid
from trl_compat.results.file import portable
from trl_compat.results.record import Result, Results, StackInfo


def rows(results: Results) -> Iterator[dict[str, Any]]:
    """Oldest stack first. The rows of one stack share its `packages`: do not change them."""
    for result in Grid(results).in_order():
        yield row(result, results.stacks[result.stack])


def row(result: Result, stack: StackInfo) -> dict[str, Any]:
    return {
        "case": result.case,
        "mode": result.mode,
        "device": result.device,
        "variant": result.variant,
        "outcome": result.outcome,
        "seconds": result.seconds,
        "ranks": result.ranks,
        "reason": result.reason,
        "blocked_by": result.blocked_by,
        "reused": result.reused,
        "fingerprint": portable(result.fingerprint),
        "stack": stack.plan.label,
        "python": stack.stack.python if stack.stack else stack.plan.python,
        "packages": stack.packages,
        "sources": stack.stack.sources if stack.stack else {},
    }
