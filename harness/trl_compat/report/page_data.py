"""Packs the results for the page's script: in columns, gzipped, and in base64.

Packed text cannot be read as markup. Evidence, and the tables of `check` and `explain`, go in
further parts, which the script unpacks on first use.
"""

from __future__ import annotations

import base64
import gzip
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import Any

import msgspec

from trl_compat.advice import published_knowledge
from trl_compat.model.evidence import RankEvidence
from trl_compat.model.outcomes import BROKEN
from trl_compat.model.stack import Stack
from trl_compat.report import page_rules
from trl_compat.report.bugs import Bug
from trl_compat.report.grid import Grid
from trl_compat.report.overview import Overview
from trl_compat.report.page import best_stacks, check_tables, explain_tables
from trl_compat.report.text import plain, web_address
from trl_compat.results import compare
from trl_compat.results.record import Result, Results, StackInfo
from trl_compat.runner.case_set import CaseSet


def pack(
    results: Results,
    surprises: Sequence[tuple[Result, str]],
    grid: Grid,
    overview: Overview,
    bugs: Sequence[Bug],
    source: str,
    **page: object,
) -> tuple[str, str]:
    """The part that the grid needs, which also holds `page`, and the part with the details."""
    rows = results.results
    why = {result.key: sentence for result, sentence in surprises}
    causes = {}
    for row in rows:
        if (key := (row.outcome, row.case, row.blocked_by, row.reason)) not in causes:
            causes[key] = compare.cause(row) if row.outcome in BROKEN else ""
    first = {
        **page,
        **page_rules.for_grid(grid),
        "byMinor": overview.by_minor,
        "stacks": {id: _stack(id, results.stacks[id], grid, overview) for id in grid.stacks},
        "order": grid.stacks,
        "cases": results.cases,
        "links": {id: web_address(case.report) for id, case in results.cases.items()},
        "bugs": bugs,
        "columns": {
            **{
                field: _column(getattr(row, field) for row in rows)
                for field in ("stack", "case", "mode", "device", "variant", "outcome")
            },
            "cause": _column(causes[r.outcome, r.case, r.blocked_by, r.reason] for r in rows),
            "surprise": _column(why.get(row.key, "") for row in rows),
        },
    }
    lines: dict[str, int] = {}
    evidence = {
        key: [one.first_rank, [_rank(rank, lines) for rank in one.ranks]]
        for key, one in results.evidence.items()
    }
    details = {
        "rules": _sanitized(page_rules.for_comparison(grid)),
        "replay": _sanitized(page_rules.for_replay(results, source)),
        "evidence": evidence,
        "locks": {stack: _lines(_lock(results.stacks[stack]), lines) for stack in grid.stacks},
        "columns": {
            **{
                field: _column(getattr(row, field) for row in rows)
                for field in ("reason", "evidence", "seconds", "ranks")
            },
            "bug": _column(map(compare.known_bug, rows)),
            # As text, since JSON has no NaN.
            "fingerprint": _column(
                "|".join(f"{name}={values}" for name, values in row.fingerprint.items())
                for row in rows
            ),
        },
    }
    return _packed(_sanitized(first)), _packed({**details, "lines": _sanitized(list(lines))})


def advice_parts(case_set: CaseSet) -> dict[str, str]:
    """The parts from which the script answers as `check` and `explain` do."""
    return {**_shipped()[1], "errors": _packed(explain_tables.rules(case_set))}


def install_pins(stack: Stack | None) -> list[str]:
    """The packages of a lock that a known bug or a mode depends on, as requirements."""
    if stack is None:
        return []
    return [
        f"{name} @ {stack.sources[name]}"
        if name in stack.sources
        else f"{name}=={stack.packages[name].partition('+')[0]}"
        for name in dict.fromkeys([*_shipped()[0], *best_stacks.ENGINES])
        if name in stack.packages
    ]


@cache
def _shipped() -> tuple[Sequence[str], dict[str, str]]:
    """The packages that an answer can depend on, and the parts that are the same in every page."""
    knowledge = published_knowledge.load(CaseSet(contracts=False))
    parts = {"known": check_tables.tables(knowledge), "api": explain_tables.api_records()}
    return knowledge.packages, {name: _packed(part) for name, part in parts.items()}


def _stack(stack: str, info: StackInfo, grid: Grid, overview: Overview) -> dict[str, object]:
    return {
        "install": install_pins(info.stack),
        "lacks": overview.lacks[stack],
        "declared": overview.declared[stack],
        "versions": {name: grid.version(stack, name) for name in [*grid.names, "python"]},
        "pins": " ".join(info.plan.pins + info.plan.held),
        "date": info.plan.as_of[:10],
    }


def _lock(info: StackInfo) -> list[str]:
    if info.stack is None:
        return []
    sources = info.stack.sources
    return [
        f"{name} @ {sources[name]}" if name in sources else f"{name}=={version}"
        for name, version in sorted(info.stack.packages.items())
    ]


def _rank(rank: RankEvidence, lines: dict[str, int]) -> list[object]:
    """Each text as indices into `lines`, since most frames and log lines repeat."""
    return [
        rank.rank,
        [_lines([one.type, one.message, *one.frames], lines) for one in rank.chain],
        [_lines([one.library, *one.frames], lines) for one in rank.stalled],
        [
            _lines([one.invariant, one.expected, one.observed, f"{one.tolerance:g}"], lines)
            for one in rank.violations
        ],
        _lines([rank.ended, *rank.log.split("\n")], lines),
    ]


def _lines(texts: Iterable[str], lines: dict[str, int]) -> list[int]:
    return [lines.setdefault(text, len(lines)) for text in texts]


def _column(values: Iterable[Hashable]) -> list[object]:
    """Dictionary encoding: the distinct values, and each result's index among them."""
    distinct: dict[Hashable, int] = {}
    indices = [distinct.setdefault(value, len(distinct)) for value in values]
    return [_sanitized(list(distinct)), msgspec.Raw(msgspec.json.encode(indices))]


def _sanitized(value: Any) -> Any:
    """Spell out control characters, which can reorder even the text of a DOM node."""
    if isinstance(value, str):
        return plain(value)
    if isinstance(value, msgspec.Struct):
        return _sanitized(msgspec.structs.asdict(value))
    if isinstance(value, dict):
        return {plain(key): _sanitized(inner) for key, inner in value.items()}
    return [_sanitized(inner) for inner in value] if isinstance(value, list | tuple) else value


def _packed(value: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(value), 6, mtime=0)).decode()
