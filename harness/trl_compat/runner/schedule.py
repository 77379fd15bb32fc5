"""Takes stacks through resolving, installing and running, as many at once as the machine allows."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.files.cache import Cache
from trl_compat.kit.needs import Package
from trl_compat.model.modes import Mode
from trl_compat.results.earlier import EarlierResults
from trl_compat.results.record import Result, StackInfo
from trl_compat.results.verdict import Failure, surprise
from trl_compat.runner import cleanup, machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.executor import Executor
from trl_compat.runner.parent_process import Launch, import_path_here
from trl_compat.runner.parents import INTERRUPTED, Parents, Shared
from trl_compat.runner.pool import Pool
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.runner.work import Options, Work
from trl_compat.stacks import bytecode, resolve
from trl_compat.stacks.environment import environment
from trl_compat.stacks.uv import Uv

T = TypeVar("T")
#: Resolved and installed while others run. Enough to download a torch build meanwhile.
_STACKS_AHEAD = 4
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
        gpus = machine.find_gpus()
        self.machine = machine.describe(gpus)
        self.cases = case_set.describe()
        self.stack_runs = [
            StackRun(w, options, case_set, self.machine, listener.finished) for w in works
        ]
        #: Set it to end the run early. What has finished is kept, and the rest is `not-run`.
        self.stop = threading.Event()
        self._options, self._case_set, self._cache = options, case_set, cache
        self._known_failures, self._earlier, self._listener = known_failures, earlier, listener
        self._gpus = Pool(gpus)
        self._running = Pool(range(max(1, -(-options.jobs // 2))))

    def preview(self) -> None:
        """Fill in what the cache knows, with no network and no process started."""
        uv = Uv(self._cache, torch_backend=self._options.torch_backend)
        for stack_run in self.stack_runs:
            with self._recording_errors(stack_run, stack_run.cells):
                present = stack_run.work.present
                if stack := present[0] if present else resolve.cached(stack_run.work.plan, uv):
                    stack_run.open(stack, self._cache.results)
                    stack_run.close()

    def run(self) -> None:
        options = self._options
        with self._cache.writing(), contextlib.closing(cleanup.Cleanup()) as cleaner:
            slots = Pool(range(options.jobs))
            known, fixable = self._case_set.known, self._case_set.fixable
            self._shared = Shared(cleaner, slots, options.limits, known, self.stop, fixable)
            marked = {cleanup.VARIABLE: cleaner.mark}
            self._uv = Uv(
                self._cache,
                torch_backend=options.torch_backend,
                environment=marked,
                fresh=options.fresh,
            )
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
                        cleanup.end_marked(cleaner.mark)
            for future in futures:
                future.result()

    def _run_stack(
        self, stack_run: StackRun, turn: threading.Event, next_turn: threading.Event
    ) -> None:
        work, listener = stack_run.work, self._listener
        stack_run.places |= {self._cache.root: "<cache>", self._shared.cleanup.scratch: "<tmp>"}
        with self._recording_errors(stack_run, stack_run.cells), contextlib.ExitStack() as held:
            held.callback(next_turn.set)
            held.callback(turn.wait)  # Keeps the order even if this one does not resolve.
            self._shared.raise_if_stopped()
            listener.stage(stack_run.info, "resolving")
            stack = work.present[0] if work.present else resolve.resolve(work.plan, self._uv)
            for note in [] if work.present else resolve.notes(work.plan, stack):
                listener.note(stack_run.info, note)
            stack_run.open(stack, self._cache.results)
            modes = [mode for mode in self._options.modes if self._can_run(stack_run, mode)]
            turn.wait()
            if modes:
                self._shared.raise_if_stopped()
                if work.present:
                    python = work.present[1]
                else:
                    listener.stage(stack_run.info, "installing")
                    python = held.enter_context(environment(stack, self._uv))
                next_turn.set()
                listener.stage(stack_run.info, "waiting")
                held.enter_context(self._running.take(1))
                listener.stage(stack_run.info, "running")
                kit = self._case_set.copy_for_stacks(held.enter_context(self._cache.using("kits")))
                stack_run.places |= {kit: "<kit>", python.parent.parent: "<stack>"}
                stack_run.places |= {python.resolve().parent.parent: "<python>"}
                self._run_modes(stack_run, modes, python, kit)
        stack_run.close()
        listener.stack_done(stack_run.info, list(stack_run.results.values()))

    def _can_run(self, stack_run: StackRun, mode: Mode) -> bool:
        needed = self._options.gpus_needed(mode, self._gpus.size)
        if stack_run.device(mode) == "cuda" and self._gpus.size < needed:
            reason = f"{mode} on CUDA needs {needed} GPU(s), and there are {self._gpus.size}."
            stack_run.fill(stack_run.left(mode), "not-run", reason)
        return bool(stack_run.left(mode))

    def _run_modes(
        self, stack_run: StackRun, modes: Sequence[Mode], python: Path, kit: Path
    ) -> None:
        # Where there is no bytecode yet, one process compiles it and the others wait for that.
        compiled = threading.Event()
        if stack_run.work.present or _has_bytecode(python):
            compiled.set()

        # Modes that run on as many ranks share their warm parents.
        groups = [list(g) for _, g in itertools.groupby(modes, key=self._options.ranks_in)]

        def run(group: Sequence[Mode]) -> None:
            if group != groups[0]:
                compiled.wait()
            cells = [cell for mode in group for cell in stack_run.left(mode)]
            with contextlib.ExitStack() as held:
                held.callback(compiled.set)
                held.enter_context(self._recording_errors(stack_run, cells))
                parents = held.enter_context(self._parents(stack_run, cells, python, kit))
                if not compiled.is_set():
                    if not self._options.isolate:
                        parents.warm_up()
                        bytecode.harvest(python, self._cache)
                    compiled.set()
                for mode in group:
                    self._run_mode(stack_run, mode, parents)

        _in_parallel(run, groups, len(groups))

    def _run_mode(self, stack_run: StackRun, mode: Mode, parents: Parents) -> None:
        device = stack_run.device(mode)
        executor = Executor(self._shared, parents, mode, device, stack_run.info.packages)
        rows = itertools.groupby(stack_run.left(mode), key=lambda cell: cell.case)
        at_once = max(1, self._options.jobs // self._options.ranks_in(mode))
        _in_parallel(
            lambda cells: self._run_case(stack_run, executor, cells),
            [list(cells) for _, cells in rows],
            min(at_once, _MOST_ON_A_GPU) if device == "cuda" else at_once,
        )

    @contextlib.contextmanager
    def _parents(
        self, stack_run: StackRun, cells: Sequence[Cell], python: Path, kit: Path
    ) -> Iterator[Parents]:
        mode, cases = cells[0].mode, {cell.case for cell in cells}
        ranks, device = self._options.ranks_in(mode), stack_run.device(mode)
        needed = {need.name for case in cases for need in case.needs if isinstance(need, Package)}
        count = self._options.gpus_needed(mode, self._gpus.size) if device == "cuda" else 0
        with self._gpus.take(count) as gpus:
            variables = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}
            if stack_run.work.present:
                variables |= import_path_here()
            launch = Launch(
                python,
                kit,
                ranks,
                warm=not self._options.isolate,
                trainers=sorted({case.trainer for case in cases}),
                packages=sorted(needed & stack_run.info.packages.keys()),
                variables=variables,
                # Any repro may be run too, to tell whether its bug is to blame for a failure.
                files=sorted(set(map(self._case_set.file_of, [*cases, *self._case_set.known]))),
            )
            with contextlib.closing(Parents(self._shared, launch)) as parents:
                yield parents

    def _run_case(self, stack_run: StackRun, executor: Executor, cells: list[Cell]) -> None:
        """Run one case's variants in order, since judging `fixed` needs the `stock` result."""
        with self._recording_errors(stack_run, cells):
            for cell in cells:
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
