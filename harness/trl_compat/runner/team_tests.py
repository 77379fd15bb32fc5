"""A team's own pytest tests as results, one for each test and stack. They are never reused."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from trl_compat.errors import BadInputError, MachineError, UnresolvableError, nearest
from trl_compat.files.cache import Cache
from trl_compat.kit.cases import Case
from trl_compat.model.evidence import Attempt
from trl_compat.model.modes import SINGLE
from trl_compat.model.stack import Plan
from trl_compat.results.record import CaseInfo, Results
from trl_compat.runner import cleanup
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.parents import INTERRUPTED
from trl_compat.runner.pytest_run import Pytest, Suite
from trl_compat.runner.schedule import Listener
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.runner.work import Options, Work
from trl_compat.stacks import resolve
from trl_compat.stacks.environment import environment
from trl_compat.worker.conclusion import Conclusion

#: The suffix of the id that stands for tests which could not be collected.
COLLECTION = "::(collection)"
_INFO = CaseInfo("contract", "One of the team's own tests.")
_PLACEHOLDER = Case("team-test", _INFO.summary, Path())
_OUTCOMES = {
    "passed": "pass",
    "skipped": "unsupported",
    "unable": "not-run",
    "unresolvable": "unresolvable",
}


def is_one(case_id: str) -> bool:
    """Whether an id is that of a team's test. No kebab-case id has a colon."""
    return "::" in case_id


def is_under(case_id: str, path: Path) -> bool:
    name = _name(path)
    return name == "." or f"{case_id}::".startswith((f"{name}::", f"{name}/", f"{name}["))


def check(paths: Sequence[Path]) -> None:
    for path in paths:
        file = Path(str(path).partition("::")[0])
        if not os.path.exists(file):  # noqa: PTH110 (it takes a name that is too long, too)
            beside = os.listdir(file.parent) if os.path.isdir(file.parent) else []  # noqa: PTH112, PTH208
            problem = f"There are no such tests. {nearest(file.name, beside)}"
            raise BadInputError(problem.strip(), file=file)


@dataclass(frozen=True)
class Suites:
    case_set: CaseSet
    options: Options
    cache: Cache
    listener: Listener
    stop: threading.Event

    def run(
        self,
        beside: Results,
        plans: Sequence[Plan],
        paths: Sequence[Path],
        variant: str,
        wanted: Collection[str] | None = None,
    ) -> Results:
        """The wanted tests, or all that any of the stacks has. `beside` gives the machine."""
        machine = beside.runs[0].machine
        works = {plan.id: Work(plan, ()) for plan in plans}.values()
        stack_runs = [
            StackRun(w, self.options, self.case_set, machine, lambda _: None) for w in works
        ]
        # One after the other: a team's tests may write to fixed places, or fill a GPU.
        suites = [self._suite(stack_run, paths, variant) for stack_run in stack_runs]
        tests = _ids(suites, paths) if wanted is None else wanted
        found = Results([], dict.fromkeys(tests, _INFO), {}, [], {})
        for stack_run, suite in zip(stack_runs, suites, strict=True):
            own = []
            for test in tests:
                attempt = suite.attempt_at(test)
                outcome = _OUTCOMES.get(attempt.status, "fail")
                cell = Cell(_PLACEHOLDER, SINGLE, variant)
                result, evidence = stack_run.draft(
                    cell, Conclusion(outcome, attempt, attempt.summary)
                )
                own.append(msgspec.structs.replace(result, case=test))
                if evidence:
                    found.evidence[result.evidence] = evidence
            found.results += own
            self.listener.stack_done(stack_run.info, own)
        return found

    def _suite(self, stack_run: StackRun, paths: Sequence[Path], variant: str) -> Suite:
        try:
            with contextlib.ExitStack() as held:
                if self.stop.is_set():
                    raise MachineError(INTERRUPTED)
                held.enter_context(self.cache.writing())
                cleaner = held.enter_context(contextlib.closing(cleanup.Cleanup()))
                marked = {cleanup.VARIABLE: cleaner.mark}
                uv = self.options.uv(self.cache, marked)
                stack = resolve.resolve(stack_run.work.plan, uv)
                stack_run.info = msgspec.structs.replace(stack_run.info, stack=stack)
                python = held.enter_context(environment(stack, uv))
                kit = self.case_set.copy_for_stacks(held.enter_context(self.cache.using("kits")))
                stack_run.places |= {kit: "<kit>", python.parent.parent: "<stack>"}
                stack_run.places |= {cleaner.scratch: "<tmp>", Path.cwd(): "."}
                hidden = {"CUDA_VISIBLE_DEVICES": ""} if stack_run.device(SINGLE) == "cpu" else {}
                self.listener.stage(stack_run.info, "running")
                runner = Pytest(python, kit, hidden, self.options.limits, cleaner, self.stop)
                return runner.run(paths, variant)
        except UnresolvableError as error:
            return Suite(errors={"": Attempt("unresolvable", str(error))})
        except (MachineError, OSError) as error:
            return Suite(errors={"": Attempt("unable", str(error))})


def _ids(suites: Sequence[Suite], paths: Sequence[Path]) -> list[str]:
    """The tests' ids. A path that no stack could collect becomes one test, to show its error."""
    tests = list(dict.fromkeys(test for suite in suites for test in suite.tests))
    for suite in suites:
        for name in suite.errors:
            for path in paths if name in ("", ".") else [Path(name)]:
                if not any(is_under(test, path) for test in tests):
                    tests.append(_name(path) + COLLECTION)
    return tests


def _name(path: Path) -> str:
    file, colons, test = str(path).partition("::")
    return f"{os.path.relpath(file)}{colons}{test}"
