"""Keeps a stack's warm parent alive, for all the modes that can share it."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Container, Iterator, Mapping, Sequence

from trl_compat.errors import MachineError
from trl_compat.kit.cases import Case
from trl_compat.runner.cleanup import Cleanup
from trl_compat.runner.parent_process import Launch, ParentProcess, StartError
from trl_compat.runner.pool import Pool
from trl_compat.worker.process_tree import Limits

INTERRUPTED = "The run was interrupted. The same command resumes it."


@dataclasses.dataclass(frozen=True)
class Shared:
    """What all the executors of a run share."""

    cleanup: Cleanup
    slots: Pool[int]
    limits: Limits
    known: Sequence[Case]
    stop: threading.Event
    #: For each mode, the ids of the known bugs that have a fix.
    fixable: Mapping[str, Container[str]] = dataclasses.field(default_factory=dict)

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise MachineError(INTERRUPTED)


class Parents:
    def __init__(self, shared: Shared, launch: Launch) -> None:
        self._shared, self.launch = shared, launch
        #: By the number of processes: one, or those of a torchrun.
        self._warm: dict[int, ParentProcess] = {}
        self._lost: list[ParentProcess] = []
        self._cannot_start: StartError | None = None
        self._starting = threading.Lock()

    def close(self) -> None:
        for worker in [*self._warm.values(), *self._lost]:
            worker.close()

    @contextlib.contextmanager
    def for_case(self, case: Case, ranks: int) -> Iterator[ParentProcess]:
        if self.launch.warm and not case.fresh:
            worker = self.warm_up()
            yield worker if worker.can_fork_ranks else self.warm_up(ranks)
        else:
            with contextlib.closing(self._start(ranks, warm=False)) as worker:
                yield worker

    def warm_up(self, ranks: int = 0) -> ParentProcess:
        ranks = ranks or self.launch.ranks
        with self._starting:
            if self._cannot_start:
                raise self._cannot_start
            try:
                self._warm[ranks] = self._warm.get(ranks) or self._start_warm(ranks)
            except StartError as error:
                self._cannot_start = error
                raise
            return self._warm[ranks]

    def _start_warm(self, ranks: int) -> ParentProcess:
        try:
            return self._start(ranks, warm=True)
        except StartError:
            # If importing the stack kills Python, each case should meet that and report it.
            return self._start(ranks, warm=False)

    def _start(self, ranks: int, *, warm: bool) -> ParentProcess:
        shared, launch = self._shared, dataclasses.replace(self.launch, ranks=ranks, warm=warm)
        with shared.slots.take(ranks):
            shared.raise_if_stopped()
            return ParentProcess(launch, shared.cleanup, shared.limits)

    def give_up_on(self, worker: ParentProcess) -> None:
        """It is closed only with the rest, since children that it forked may still run."""
        with self._starting:
            for ranks in [ranks for ranks, warm in self._warm.items() if warm is worker]:
                self._lost.append(self._warm.pop(ranks))
