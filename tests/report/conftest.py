from datetime import date
from pathlib import Path

import pytest

from tests.report.browsing import chromium, gecko, tab, visit  # noqa: F401 (fixtures)
from trl_compat import paths
from trl_compat.gate.run import Gate
from trl_compat.gate.upgrade import Side, Upgrade
from trl_compat.jobs.command import Job
from trl_compat.jobs.verdict import Judge
from trl_compat.model.evidence import Raised, RankEvidence, Stalled, Violation
from trl_compat.model.stack import Plan, Stack
from trl_compat.report import html
from trl_compat.report.gate.content import Content
from trl_compat.results import file
from trl_compat.results.published import published
from trl_compat.results.record import CaseInfo, Evidence, Machine, Result, Results, Run, StackInfo
from trl_compat.settings.pyproject import Settings

DATE = "2024-01-15T00:00:00Z"


@pytest.fixture
def sample():
    """Three stacks and three cases with every outcome. Its one surprise is a `fail`."""
    return file.read(Path(__file__).parent.parent / "results/version-1.json")


@pytest.fixture(scope="session")
def real():
    return published()


@pytest.fixture(scope="session")
def quick():
    return file.read(paths.shipped("reports/published/quick.json"))


@pytest.fixture
def hostile():
    """Markup, escapes and controls in every field that holds text."""
    text = "</script>[/x]<script>a|b`c\x1b]0;t\x07\x00\u202e\udce9&\n# ]]>"
    rank = RankEvidence(
        0,
        (Raised(text, text, (text,)),),
        (Stalled((text,), text),),
        (Violation(text, text, text),),
        text,
        text,
    )
    stack = Stack(text, {"trl": "0.9.6", text: text}, {"trl": text})
    return Results(
        [Run(text, 1.0, text, Machine(text, text, 1, 1.0, (text,)), text, text)],
        {text: CaseInfo("repro", text, text, "javascript:alert(1)", signature=text)},
        {"s": StackInfo(Plan((text,), text, text, text), stack)},
        [
            Result("s", text, "single", "cpu", text, "fail", 0, 1, text, text, "e"),
            Result("s", text, "ddp", "cpu", "stock", "not-run", reason=text),
        ],
        {"e": Evidence(0, (rank,))},
    )


@pytest.fixture
def matrix():
    """A full matrix of a given size, in which every result has the same outcome."""

    def build(stacks, cases, outcome="pass"):
        infos = {}
        for number in reversed(range(stacks)):
            packages = {"trl": f"0.{number // 11}.1", "transformers": f"4.{36 + number % 11}.2"}
            plan = Plan(tuple(map("==".join, packages.items())), "3.11", DATE, DATE)
            infos[plan.id] = StackInfo(plan, Stack("3.11.9", packages))
        ids = [f"dpo-generate-prompt-{number:03}" for number in range(cases)]
        results = [
            Result(stack, case, mode, "cpu", variant, outcome)
            for stack in infos
            for case in ids
            for mode in ("single", "ddp")
            for variant in ("stock", "fixed")
        ]
        runs = [Run(DATE, 1.0, "0.1.0", Machine("Linux", "cpu", 2, 8.0))]
        return Results(runs, dict.fromkeys(ids, CaseInfo("contract", "")), infos, results, {})

    return build


@pytest.fixture
def gate_page():
    """The page of a gate that ran one job and no case."""

    def render(old, new):
        rest = {"transformers": "4.54.1"}
        sides = (
            Side(Plan((f"trl=={trl}",), "3.11", DATE, DATE), Stack("3.11", {"trl": trl} | rest))
            for trl in ("0.19.1", "0.20.0")
        )
        gate = Gate(Upgrade(*sides), Settings(), Results([], {}, {}, [], {}))
        job = Job("python train.py", "train.py", ("python", "train.py"))
        gate.jobs = [Judge((), (), date(2026, 6, 1)).verdict(job, new, old)]
        return html.render(gate.results, comparison=gate.comparison, gate=Content(gate))

    return render
