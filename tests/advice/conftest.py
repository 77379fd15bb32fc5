"""A made-up world of bugs and measurements, on real version numbers."""

import importlib.util
from datetime import date
from pathlib import Path

import pytest

from trl_compat.advice import published_knowledge
from trl_compat.advice.check import check
from trl_compat.advice.given_versions import GivenVersions, of_pins
from trl_compat.advice.knowledge import Knowledge
from trl_compat.cli import check as check_module
from trl_compat.cli import main
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import Plan, Stack
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results.published import published
from trl_compat.results.record import CaseInfo, Machine, Result, Results, Run, StackInfo
from trl_compat.runner.case_set import CaseSet
from trl_compat.settings.pyproject import Settings

_spec = importlib.util.spec_from_file_location(
    "loopback_index", Path(__file__).parents[1] / "stacks" / "conftest.py"
)
_stacks = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_stacks)
package_index = _stacks.package_index

CATALOGUE = Catalogue.load()
DATE = "2024-01-15T00:00:00Z"


class World:
    """Three stacks are measured, and each bug behaves on them as it is declared to."""

    day = date(2026, 6, 1)
    catalogue = CATALOGUE

    def __init__(self):
        self.cases = {"dpo-trains": CaseInfo("contract", "", "dpo")}
        self.needs = {}
        self.stacks = {}
        self.outcomes = {}
        self.stack("old", trl="0.8.6", transformers="4.39.3", peft="0.10.0", torch="2.1.2")
        self.stack("mid", trl="0.9.6", transformers="4.42.3", peft="0.11.1", torch="2.3.1")
        self.stack("new", trl="0.16.1", transformers="4.50.3", peft="0.15.1", torch="2.5.1")
        self.bug("pickle", "transformers>=4.40,<4.43", trainer="dpo")

    def stack(self, id, **packages):
        packages = {"wandb": "0.16.2"} | packages
        pins = tuple(f"{name}=={version}" for name, version in packages.items())
        self.stacks[id] = StackInfo(Plan(pins, "3.11", DATE, DATE), Stack("3.11", packages))
        self.set(id, "dpo-trains", "pass", "pass")

    def bug(self, id, strikes, *, has_fix=True, needs=(), run=True, **fields):
        case = self.cases[id] = CaseInfo("repro", id, strikes=strikes, has_fix=has_fix, **fields)
        self.needs[id] = needs
        for stack, info in self.stacks.items() if run else ():
            for mode in ("single", "ddp"):
                hit = mode in case.strikes_in and Ranges(strikes).hold(info.packages)
                stock = "bug" if hit else "pass"
                self.set(stack, id, stock, "pass" if has_fix else stock, modes=[mode])

    def set(self, stack, case, stock, fixed=None, *, modes=("single", "ddp"), reason=""):
        for mode in modes:
            for variant, outcome in {"stock": stock, "fixed": fixed or stock}.items():
                result = Result(stack, case, mode, "cpu", variant, outcome, reason=reason)
                self.outcomes[result.key] = result

    def results(self):
        run = Run(DATE, 1.0, "0.1.0", Machine("Linux", "cpu", 2, 8.0))
        return Results([run], dict(self.cases), self.stacks, list(self.outcomes.values()), {})

    def knowledge(self, **redeclared):
        return Knowledge(self.results(), self.cases | redeclared, self.needs, CATALOGUE)

    def check(self, pins, **settings):
        given = (
            pins
            if isinstance(pins, GivenVersions)
            else of_pins(pins.split(" , " if "@" in pins else None))
        )
        return check(given, self.knowledge(), Settings(**settings), self.day)

    def says(self, pins, bug="pickle", **settings):
        """The status and label of one bug, and the exit code."""
        answer = self.check(pins, **settings)
        found = [(one.status, one.label) for one in answer.findings if one.bug.id == bug]
        return (*(found or [(None, None)])[0], answer.exit_code)


@pytest.fixture
def world():
    return World()


@pytest.fixture(scope="session")
def shipped():
    """What the product knows: the real bugs, releases and published results."""
    return published_knowledge.knowledge_of(published(outcomes_only=True), CaseSet())


@pytest.fixture
def check_command(shipped, capsys, monkeypatch, tmp_path):
    """`check` for SFT with all the fixes on. The published results are read only once."""
    monkeypatch.setattr(check_module, "CaseSet", lambda **_: None)
    monkeypatch.setattr(published_knowledge, "load", lambda *_: shipped)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["check", "--trainer", "sft", "--with-fixes", "--numerics", *arguments])
        return code, capsys.readouterr().out

    return run
