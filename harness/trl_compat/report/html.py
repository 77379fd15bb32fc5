"""The matrix as one HTML page that needs no script and makes no request."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trl_compat.report import wording
from trl_compat.report.grid import Grid
from trl_compat.report.text import plain, web_address
from trl_compat.results.record import Evidence, Result, Results
from trl_compat.results.verdict import Verdict, judge
from trl_compat.stacks.stack import Stack

#: Characters of evidence on a page. Past this a browser struggles, and a cell gives its reason.
MAX_EVIDENCE = 16_000_000
#: Surprises listed above the matrix. Every one is marked in it.
MAX_LISTED = 200

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass
class _Panel:
    """What a cell links to: one piece of evidence or one reason, and the results that share it."""

    anchor: str
    evidence: Evidence | None
    results: list[Result] = field(default_factory=list)


def render(
    results: Results,
    verdict: Verdict | None = None,
    *,
    comparison: tuple[str, str, str] | None = None,
    source: str = "",
) -> str:
    verdict = verdict or judge(results, ())
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_tamed,
    )
    grid = Grid(results)
    surprising = [result for result, _ in verdict.surprises]
    why = {result.key: sentence for result, sentence in verdict.surprises}
    # Surprises come first, so that theirs is the evidence that fits.
    others = (result for result in grid.in_order() if result.key not in why)
    panels, left_out = _panels([*surprising, *others], results.evidence, why.keys())
    chunks = environment.get_template("page.html").generate(
        results=results,
        verdict=verdict,
        grid=grid,
        wording=wording,
        web_address=web_address,
        lock=_lock,
        why=why,
        panels=panels,
        anchors={result.key: panel.anchor for panel in panels for result in panel.results},
        left_out=left_out,
        max_listed=MAX_LISTED,
    )
    # One tick mark would double the size of a Python string, so the page is kept to ASCII.
    page = bytearray()
    for chunk in chunks:
        page += chunk.encode("ascii", "xmlcharrefreplace")
    return page.decode("ascii")


def _tamed(value: object) -> object:
    """Escaping stops markup, but not control characters."""
    return plain(value) if type(value) is str else value


def _lock(stack: Stack) -> str:
    return "\n".join(
        f"{name} @ {stack.sources[name]}" if name in stack.sources else f"{name}=={version}"
        for name, version in sorted(stack.packages.items())
    )


def _panels(
    results: Iterable[Result], evidence: dict[str, Evidence], surprising: Container[object]
) -> tuple[list[_Panel], int]:
    """The panels, and how many pieces of evidence did not fit."""
    panels: dict[tuple[str, ...], _Panel] = {}
    left_out: set[str] = set()
    room = MAX_EVIDENCE
    for result in results:
        shown = evidence.get(result.evidence)
        if shown and (result.evidence,) not in panels:
            room -= len(repr(shown))
            if room < 0:
                left_out.add(result.evidence)
                shown = None
        cause = wording.cause(result)
        if shown or cause or result.key in surprising:
            key = (result.evidence,) if shown else (result.outcome, cause)
            panels.setdefault(key, _Panel(f"e{len(panels)}", shown)).results.append(result)
    return list(panels.values()), len(left_out)
