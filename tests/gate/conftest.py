"""Fake stacks with scripted outcomes, to run the gate's logic without installing anything."""

import threading
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from trl_compat.gate.run import gate
from trl_compat.gate.trials import Place
from trl_compat.gate.upgrade import Side, Upgrade
from trl_compat.kit.cases import Case
from trl_compat.model.stack import Plan, Stack
from trl_compat.results.record import CaseInfo, Result, Results, StackInfo
from trl_compat.runner.work import Options
from trl_compat.settings.pyproject import Settings

DATE = "2024-01-15T00:00:00Z"
REPORT = "https://example.org/issues/1"
CASES = {
    "sft-trains": CaseInfo("contract", "", "sft"),
    "sft-packing": CaseInfo("contract", "", "sft"),
    "dpo-trains": CaseInfo("contract", "", "dpo"),
    "dpo-wandb": CaseInfo("contract", "", "dpo"),
    "dpo-pickle": CaseInfo("repro", "It cannot log.", "dpo", REPORT, has_fix=True),
    "dpo-scale": CaseInfo(
        "repro", "It is scaled.", "dpo", REPORT, has_fix=True, numerics=True, silent=True
    ),
    "dpo-sampler": CaseInfo("repro", "It repeats rows.", "dpo", REPORT, also=("sft",)),
    "map-hang": CaseInfo("repro", "It hangs.", "", REPORT, no_fix="Pin datasets<3."),
}


def make_side(pins, *, resolved=True, sources=None, unread=(), **packages):
    """Only the core packages among the pins are installed."""
    plan = Plan(tuple(pins.split()), "3.11", DATE, DATE)
    core = {n: v.partition("+")[0] for n, v in plan.exact.items() if n != "deepspeed"}
    stack = Stack("3.11", core | packages, sources or {}) if resolved else None
    return Side(plan, stack, not resolved, unread)


class Trials:
    """Each stack's script maps `case` or `case/variant` to an outcome, or to one for each run."""

    def __init__(self, scripts, own=()):
        self.case_set = SimpleNamespace(cases=CASES, own={Path("repros"): own}, plain_tests=[])
        self.options, self.stop = Options(), threading.Event()
        self.scripts, self.calls, self.withdrawn = scripts, [], []

    def withdraw(self, flaky):
        self.withdrawn += flaky.results

    def run(self, plans, places, *, tests_in=(), fresh=False, first_round=None):
        run = len(self.calls)
        self.calls.append(sorted(places))
        own = {case for script in self.scripts.values() for case in script if "::" in case}
        places = [*places, *(Place(case, "single", v) for case in own for v in tests_in)]
        results = [self._result(plan, place, run) for plan in plans for place in places]
        cases = CASES | dict.fromkeys(own, CaseInfo("contract", ""))
        stacks = {plan.id: StackInfo(plan, self.scripts[plan.id].get("stack")) for plan in plans}
        return Results([], cases, stacks, results, {})

    def _result(self, plan, place, run):
        script = self.scripts[plan.id]
        keys = (f"{place.case}/{place.variant}", place.case, "*")
        scripted = next((script[key] for key in keys if key in script), "pass")
        scripted = scripted[min(run, len(scripted) - 1)] if isinstance(scripted, list) else scripted
        outcome, _, rest = scripted.partition(" ")
        extra = {"blocked": {"blocked_by": rest}, "pass": {"fingerprint": {"losses": [len(rest)]}}}
        fields = extra.get(outcome, {"reason": rest})
        return Result(plan.id, place.case, place.mode, "cpu", place.variant, outcome, **fields)


@pytest.fixture
def side():
    return make_side


@pytest.fixture
def run():
    def run(old=None, new=None, *, sides=None, only=CASES, own=(), **settings):
        sides = sides or (make_side("trl==0.9.6"), make_side("trl==0.10.1"))
        trials = Trials({sides[0].plan.id: old or {}, sides[1].plan.id: new or {}}, own)
        settings |= {"repros": [Path("repros")]} if own else {}
        cases = [Case(id, "", Path(), CASES[id].trainer) for id in only]
        found = gate(Upgrade(*sides), cases, Settings(**settings), trials, date(2026, 6, 1))
        found.calls, found.withdrawn = trials.calls, trials.withdrawn
        return found

    return run
