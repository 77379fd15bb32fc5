"""Takes stacks through resolving, installing and running, as many at once as the machine allows."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.files.cache import Cache
from trl_compat.model.modes import Mode
from trl_compat.model.stack import Stack
from trl_compat.results.earlier import EarlierResults
from trl_compat.results.record import Result, StackInfo
from trl_compat.results.verdict import Failure, surprise
from trl_compat.runner import cleanup, machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.executor import Executor
from trl_compat.runner.parents import INTERRUPTED, Parents
from trl_compat.runner.pool import Pool
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.runner.work import Options, Work
from trl_compat.runner.workers import Workers
from trl_compat.stacks import budget, bytecode, resolve
from trl_compat.stacks.environment import to_install

T = TypeVar("T")
#: Resolved and installed while others run. Enough to download a torch build meanwhile.
_STACKS_AHEAD = 4
#: Resolved before anything is downloaded. A later stack says what it needs when its turn comes.
_STACKS_ANNOUNCED = 12
#: Each process has a CUDA context of its own, of about half a gigabyte.
_MOST_ON_A_GPU = 4


class Listener(Protocol):
    """Receives progress events, from any thread."""

    def stage(self, stack: StackInfo, stage: str) -> None: ...
    def note(self, stack: StackInfo, text: str) -> None: ...
    def finished(self, result: Result) -> None: ...
    def stack_done(self, stack: StackInfo, results: Sequence[Result]) -> None: ...


class Schedule:
    def __init__(
        self,
        works: Sequence[Work],
        options: Options,
        case_set: CaseSet,
        cache: Cache,
        known_failures: Container[Failure],
        listener: Listener,
        earlier: EarlierResults | None = None,
    ) -> None:
        self.machine = machine.describe(machine.find_gpus())
        self.cases = case_set.describe()
        self.stack_runs = [
            StackRun(w, options, case_set, self.machine, listener.finished) for w in works
        ]
        #: Set it to end the run early. What has finished is kept, and the rest is `not-run`.
        self.stop = threading.Event()
        #: Set it to make each attempt again, though a kept stack has made it before.
        self.repeating = False
        #: The ids of the plans whose download the user has been told of.
        self.announced: set[str] = set()
        self._options, self._case_set, self._cache = options, case_set, cache
        self._known_failures, self._earlier, self._listener = known_failures, earlier, listener
        self._running = Pool(range(max(1, -(-options.jobs // 2))))

    def preview(self) -> None:
        """Fill in what the cache knows, with no network and no process started."""
        uv = self._options.uv(self._cache)
        for stack_run in self.stack_runs:
            with self._recording_errors(stack_run, stack_run.cells):
                present = stack_run.work.present
                if stack := present[0] if present else resolve.cached(stack_run.work.plan, uv):
                    stack_run.open(stack, self._cache.results)
                    stack_run.close()

    def download(self) -> str:
        """A sentence on what the run will download, for which it resolves the first stacks."""
        uv, first = self._options.uv(self._cache), self.stack_runs[:_STACKS_ANNOUNCED]
        self.announced = {stack_run.work.plan.id for stack_run in first}

        def to_be_installed(stack_run: StackRun) -> list[Stack]:
            plan = stack_run.work.plan
            with contextlib.suppress(UnresolvableError, MachineError):  # The run will record it.
                if not stack_run.work.present:
                    stack = resolve.resolve(plan, uv)
                    stack_run.open(stack, self._cache.results)
                    cpu_only = self._options.may_lack_cuda(plan, self._case_set)
                    return [to_install(stack, uv, cpu_only=cpu_only)] if stack_run.left() else []
            return []

        with ThreadPoolExecutor(_STACKS_AHEAD) as threads:
            found = itertools.chain(*threads.map(to_be_installed, first))
            said = budget.download_for(found, self._cache)
        more = f" That is for the first {len(first)} of {len(self.stack_runs)} stacks."
        return said + more if said and len(first) < len(self.stack_runs) else said

    def run(self, workers: Workers | None = None) -> None:
        with self._cache.writing(), contextlib.ExitStack() as held:
            if workers is None:
                workers = Workers(self._options, self._case_set, self._cache, self.stop)
                held.callback(workers.close)
            self._workers, self._shared = workers, workers.shared
            # Stacks are installed in order, each once the one before it is.
            turns = [threading.Event() for _ in range(len(self.stack_runs) + 1)]
            turns[0].set()
            with ThreadPoolExecutor(self._running.size + _STACKS_AHEAD) as threads:
                pending = futures = {
                    threads.submit(self._run_stack, *one)
                    for one in zip(self.stack_runs, turns, turns[1:], strict=False)
                }
                while pending:
                    done, pending = wait(pending, timeout=0.2)
                    if any(future.exception() for future in done):
                        self.stop.set()
                    if self.stop.is_set():
                        cleanup.end_marked(self._shared.cleanup.mark)
            for future in futures:
                future.result()

    def _run_stack(
        self, stack_run: StackRun, turn: threading.Event, next_turn: threading.Event
    ) -> None:
        work, listener, workers = stack_run.work, self._listener, self._workers
        stack_run.places |= {self._cache.root: "<cache>", self._shared.cleanup.scratch: "<tmp>"}
        with contextlib.ExitStack() as held:
            held.callback(stack_run.done.set)
            held.enter_context(self._recording_errors(stack_run, stack_run.cells))
            held.callback(next_turn.set)
            held.callback(turn.wait)  # Keeps the order even if this one does not resolve.
            self._shared.raise_if_stopped()
            listener.stage(stack_run.info, "resolving")
            stack = work.present[0] if work.present else resolve.resolve(work.plan, workers.uv)
            for note in [] if work.present else resolve.notes(work.plan, stack):
                listener.note(stack_run.info, note)
            if stack_run.info.stack != stack:  # Or `download` has opened it.
                stack_run.open(stack, self._cache.results)
            turn.wait()
            if modes := [mode for mode in self._options.modes if self._can_run(stack_run, mode)]:
                self._shared.raise_if_stopped()
                if work.present:
                    python = work.present[1]
                else:
                    listener.stage(stack_run.info, "installing")
                    say = functools.partial(listener.note, stack_run.info)
                    told = work.plan.id in self.announced
                    installing = workers.python(stack_run, stack, None if told else say)
                    python = held.enter_context(installing)
                next_turn.set()
                if not workers.keeps(stack_run):
                    listener.stage(stack_run.info, "waiting")
                    if stack_run.after:  # Or it would hold what that stack needs, and wait for it.
                        stack_run.after.done.wait()
                    held.enter_context(self._running.take(1))
                listener.stage(stack_run.info, "running")
                stack_run.places |= {workers.kit: "<kit>", python.parent.parent: "<stack>"}
                stack_run.places |= {python.resolve().parent.parent: "<python>"}
                self._run_modes(stack_run, modes, python)
        stack_run.close()
        listener.stack_done(stack_run.info, list(stack_run.results.values()))

    def _can_run(self, stack_run: StackRun, mode: Mode) -> bool:
        gpus = len(self.machine.gpus)
        needed = self._options.gpus_needed(mode, gpus)
        if stack_run.device(mode) == "cuda" and gpus < needed:
            reason = f"{mode} on CUDA needs {needed} GPU(s), and there are {gpus}."
            stack_run.fill(stack_run.left(mode), "not-run", reason)
        return any(stack_run.still_wants(cell, wait=False) for cell in stack_run.left(mode))

    def _run_modes(self, stack_run: StackRun, modes: Sequence[Mode], python: Path) -> None:
        # Where there is no bytecode yet, one process compiles it and the others wait for that.
        compiled = threading.Event()
        if stack_run.work.present or _has_bytecode(python):
            compiled.set()

        def parent_of(mode: Mode) -> tuple[str, int]:
            return stack_run.device(mode), self._workers.ranks_of_parent(stack_run, mode)

        groups = [list(group) for _, group in itertools.groupby(modes, key=parent_of)]

        def run(group: Sequence[Mode]) -> None:
            if group != groups[0]:
                compiled.wait()
            cells = [cell for mode in group for cell in stack_run.left(mode)]
            with contextlib.ExitStack() as held:
                held.callback(compiled.set)
                held.enter_context(self._recording_errors(stack_run, cells))
                parents = held.enter_context(self._workers.parents(stack_run, cells, python))
                # A stack that waits for another's results is imported meanwhile.
                if (stack_run.after or not compiled.is_set()) and not self._options.isolate:
                    parents.warm_up()
                    if not compiled.is_set():
                        bytecode.harvest(python, self._cache)
                compiled.set()
                self._run_cells(stack_run, cells, parents)

        _in_parallel(run, groups, len(groups))

    def _run_cells(self, stack_run: StackRun, cells: Sequence[Cell], parents: Parents) -> None:
        options, modes = self._options, {cell.mode for cell in cells}
        executors = {
            mode: self._workers.executor(stack_run, mode, parents, fresh=self.repeating)
            for mode in modes
        }
        turn = {case: number for number, case in enumerate(stack_run.work.in_order())}
        in_order = sorted(cells, key=lambda cell: turn[cell.case])
        by_row = itertools.groupby(in_order, key=lambda cell: (cell.case, cell.mode))
        rows = [list(row) for _, row in by_row]
        if rows and rows[0][0].case.id in stack_run.work.first:
            # The likeliest failure does not queue with other cases, so its finding comes sooner.
            row = rows.pop(0)
            executor = executors[row[0].mode]
            with ThreadPoolExecutor(1) as beside:
                beside.submit(executor.run_control_early, row[0].case, row[0].variant)
                self._run_case(stack_run, executor, row)
        at_once = max(1, options.jobs // min(map(options.ranks_in, modes)))
        _in_parallel(
            lambda row: self._run_case(stack_run, executors[row[0].mode], row),
            rows,
            min(at_once, _MOST_ON_A_GPU) if stack_run.device(cells[0].mode) == "cuda" else at_once,
        )

    def _run_case(self, stack_run: StackRun, executor: Executor, cells: list[Cell]) -> None:
        """Run one case's variants in order, since judging `fixed` needs the `stock` result."""
        with self._recording_errors(stack_run, cells):
            for cell in cells:
                if not stack_run.still_wants(cell, wait=True):
                    continue
                result, evidence = stack_run.draft(cell, executor.conclude(cell.case, cell.variant))
                stock = stack_run.results.get(Cell(cell.case, cell.mode, "stock"))
                earlier = self._earlier.outcomes(result, stack_run.info) if self._earlier else ()
                if surprise(
                    result,
                    self.cases,
                    stack_run.info,
                    stock=stock,
                    known_failures=self._known_failures,
                    published=earlier,
                ):
                    result = self._repeated(stack_run, executor, cell, result)
                stack_run.record(cell, result, evidence)

    def _repeated(
        self, stack_run: StackRun, executor: Executor, cell: Cell, first: Result
    ) -> Result:
        for _ in range(self._options.repeats):
            again, _ = stack_run.draft(cell, executor.conclude(cell.case, cell.variant, again=True))
            if again.outcome != first.outcome:
                reason = (
                    f"First {first.outcome}, then {again.outcome}. {first.reason or again.reason}"
                )
                return msgspec.structs.replace(first, outcome="flaky", reason=reason, blocked_by="")
        return first

    @contextlib.contextmanager
    def _recording_errors(self, stack_run: StackRun, cells: list[Cell]) -> Iterator[None]:
        """Record a resolver or machine error as the cells' outcome, and let the run go on."""
        try:
            yield
        except UnresolvableError as error:
            stack_run.fill(cells, "unresolvable", str(error))
        except (MachineError, OSError) as error:
            stack_run.fill(cells, "not-run", INTERRUPTED if self.stop.is_set() else str(error))


def _in_parallel(function: Callable[[T], None], items: Sequence[T], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(function, items))


def _has_bytecode(python: Path) -> bool:
    compiled = "lib/*/site-packages/{}/__pycache__"
    return all(
        any(python.parent.parent.glob(compiled.format(n))) for n in ("torch", "transformers")
    )
