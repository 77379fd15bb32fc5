"""The results as one HTML page that makes no request."""

from __future__ import annotations

import base64
import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from trl_compat import __version__
from trl_compat.model.outcomes import OUTCOMES
from trl_compat.report import jobs, page_data, page_rules, wording
from trl_compat.report.bugs import bugs
from trl_compat.report.gate.content import Content
from trl_compat.report.grid import Grid
from trl_compat.report.overview import CERTAINTIES, HEATS, MOST_COLUMNS, Overview
from trl_compat.report.page import best_stacks
from trl_compat.report.page.rehearsal import side_by_side
from trl_compat.report.text import plain
from trl_compat.results.record import Results
from trl_compat.results.verdict import Verdict
from trl_compat.runner.case_set import CaseSet

#: Surprises listed above the grid. Every one is marked in its stack.
MAX_LISTED = 200

_TEMPLATES = Path(__file__).with_name("templates")
#: Joined in this order into one script, so that they share a scope.
_SCRIPTS = ("lists.js", "dom.js", "data.js", "rules/*.js", "views/*.js", "main.js")


def render(
    results: Results,
    verdict: Verdict | None = None,
    *,
    comparison: tuple[str, str, str] | None = None,
    source: str = "",
    case_set: CaseSet | None = None,
    gate: Content | None = None,
) -> str:
    """The page opens on `comparison` (two stacks and a variant) if given, or else on its question.

    `gate` is the verdict to show above that comparison.
    `source` is the results file, for replay commands. Without it they read the published results.
    """
    grid = Grid(results)
    case_set = case_set or CaseSet(contracts=False)
    overview, known = Overview(results, grid), bugs(results, case_set)
    best_first = best_stacks.rankings(results)
    sides = (gate.gate.upgrade.old.info, gate.gate.upgrade.new.info) if gate else ()
    # A gate asks what changed, and not whether the declarations hold.
    verdict = None if comparison else verdict
    surprises = verdict.surprises if verdict else []
    first, details = page_data.pack(
        results,
        surprises,
        grid,
        overview,
        known,
        source=source,
        comparison=comparison,
        ranked=best_first,
        # A gate that ran only jobs has no results, and so no stacks in them.
        gateSides={side.plan.id: page_data.install_pins(side.stack) for side in sides},
    )
    files = (file for pattern in _SCRIPTS for file in sorted(_TEMPLATES.glob(pattern)))
    script = "\n".join(file.read_text("ascii") for file in files)
    page = _template().render(
        results=results,
        verdict=verdict,
        gate=gate,
        grid=grid,
        overview=overview,
        bugs=known,
        unmeasured_bugs=[case for case in case_set.known if case.id not in results.cases],
        install_lines={
            name: best_stacks.install_line(page_data.install_pins(results.stacks[ids[0]].stack))
            for name, ids in best_first[""].items()
            if ids
        },
        choices=page_rules.choices(),
        present={result.outcome for result in results.results},
        side_by_side=side_by_side,
        version=__version__,
        heats=HEATS,
        certainties=CERTAINTIES,
        wording=wording,
        jobs=jobs,
        outcomes=OUTCOMES,
        link=_link,
        max_listed=MAX_LISTED,
        most_columns=MOST_COLUMNS,
        first=first,
        parts={"details": details, **page_data.advice_parts(case_set)},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode("ascii", "xmlcharrefreplace").decode("ascii")


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_sanitized,
    )
    return environment.get_template("page.html")


def _sanitized(value: object) -> object:
    """Escaping stops markup, but not control characters."""
    return plain(value) if type(value) is str else value


def _link(**state: str) -> str:
    return "#" + urlencode({name: plain(value) for name, value in state.items()})
