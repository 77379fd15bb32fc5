"""The environments and warm parents that run cases. They can outlast one schedule."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from trl_compat.files.cache import Cache
from trl_compat.kit.cases import Case
from trl_compat.kit.needs import Package
from trl_compat.model.modes import SHARDED, Mode
from trl_compat.model.stack import Plan, Stack
from trl_compat.runner import cleanup, machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.executor import Executor
from trl_compat.runner.parent_process import Launch, import_path_here
from trl_compat.runner.parents import Parents, Shared
from trl_compat.runner.pool import Pool
from trl_compat.runner.stack_run import Cell, StackRun
from trl_compat.runner.work import Options
from trl_compat.stacks.environment import environment

T = TypeVar("T")


class Workers:
    """Closing it ends every process that it started."""

    def __init__(
        self, options: Options, case_set: CaseSet, cache: Cache, stop: threading.Event
    ) -> None:
        self._options, self._case_set, self._cache = options, case_set, cache
        self._gpus = Pool(machine.find_gpus())
        self._kept_plans: Collection[str] = ()
        self._kept_cases: Sequence[Case] = ()
        self._kept: dict[Hashable, Any] = {}
        with cache.writing(), contextlib.ExitStack() as held:
            cleaner = held.enter_context(contextlib.closing(cleanup.Cleanup()))
            slots, known, fixable = Pool(range(options.jobs)), case_set.known, case_set.fixable
            self.shared = Shared(cleaner, slots, options.limits, known, stop, fixable)
            self.uv = options.uv(cache, {cleanup.VARIABLE: cleaner.mark})
            self.kit = case_set.copy_for_stacks(held.enter_context(cache.using("kits")))
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    def keep(self, plans: Sequence[Plan], cases: Sequence[Case]) -> None:
        """Keep these stacks imported for those cases, from one schedule to the next.

        Not on a GPU or under `--max-disk`, where one stack may need what another holds.
        """
        on_cpu = self._options.device == "cpu" or not self._gpus.size
        if on_cpu and self._cache.max_disk is None:
            self._kept_plans, self._kept_cases = {plan.id for plan in plans}, cases

    def keeps(self, stack_run: StackRun) -> bool:
        return stack_run.work.plan.id in self._kept_plans

    def python(
        self, stack_run: StackRun, stack: Stack, say: Callable[[str], None] | None
    ) -> contextlib.AbstractContextManager[Path]:
        """Installs the stack."""
        cpu_only = self._options.may_lack_cuda(stack_run.work.plan, self._case_set)
        return self._once(
            stack_run, "python", lambda: environment(stack, self.uv, cpu_only=cpu_only, say=say)
        )

    def ranks_of_parent(self, stack_run: StackRun, mode: Mode) -> int:
        """On a CPU one warm parent serves all modes. Ranks on GPUs have a torchrun of them."""
        return self._options.ranks_in(mode) if stack_run.device(mode) == "cuda" else 1

    def parents(
        self, stack_run: StackRun, cells: Sequence[Cell], python: Path
    ) -> contextlib.AbstractContextManager[Parents]:
        return self._once(stack_run, "parents", lambda: self._parents(stack_run, cells, python))

    def executor(
        self, stack_run: StackRun, mode: Mode, parents: Parents, *, fresh: bool
    ) -> Executor:
        """Unless it is `fresh`, it remembers the attempts of earlier schedules on a kept stack."""
        device, packages = stack_run.device(mode), stack_run.info.packages
        new = Executor(self.shared, parents, mode, device, packages, self._options.ranks_in(mode))
        if fresh or not self.keeps(stack_run):
            return new
        kept: Executor = self._kept.setdefault((stack_run.work.plan.id, mode), new)
        return kept

    def _once(
        self,
        stack_run: StackRun,
        what: str,
        start: Callable[[], contextlib.AbstractContextManager[T]],
    ) -> contextlib.AbstractContextManager[T]:
        if not self.keeps(stack_run):
            return start()
        key = (stack_run.work.plan.id, what)
        if key not in self._kept:
            self._kept[key] = self._held.enter_context(start())
        return contextlib.nullcontext(self._kept[key])

    @contextlib.contextmanager
    def _parents(
        self, stack_run: StackRun, cells: Sequence[Cell], python: Path
    ) -> Iterator[Parents]:
        mode, cases = cells[0].mode, {cell.case for cell in cells}
        cases.update(self._kept_cases if self.keeps(stack_run) else ())
        needed = {need.name for case in cases for need in case.needs if isinstance(need, Package)}
        on_gpu = stack_run.device(mode) == "cuda"
        count = self._options.gpus_needed(mode, self._gpus.size) if on_gpu else 0
        with self._gpus.take(count) as gpus:
            variables = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}
            if stack_run.work.present:
                variables |= import_path_here()
            launch = Launch(
                python,
                self.kit,
                self.ranks_of_parent(stack_run, mode),
                warm=not self._options.isolate,
                trainers=sorted({case.trainer for case in cases}),
                packages=sorted(needed & stack_run.info.packages.keys()),
                variables=variables,
                # Any repro may be run too, to tell whether its bug is to blame for a failure.
                files=sorted(set(map(self._case_set.file_of, [*cases, *self._case_set.known]))),
                sharded=any(cell.mode in SHARDED for cell in cells),
            )
            with contextlib.closing(Parents(self.shared, launch)) as parents:
                yield parents
