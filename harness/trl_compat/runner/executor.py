"""Runs attempts on one stack in one mode."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from trl_compat.errors import MachineError
from trl_compat.kit.cases import Case
from trl_compat.model.evidence import Attempt
from trl_compat.model.modes import SHARDED
from trl_compat.runner.parent_process import ParentProcess
from trl_compat.runner.parents import Parents, Shared
from trl_compat.worker.conclusion import Conclusion, FixTrial, conclude
from trl_compat.worker.request import Request
from trl_compat.worker.supervisor import NeverStartedError, Supervisor

_TRIES = 3
_FULL_DISK = re.compile("No space left on device|Disk quota exceeded")
_SHORTAGE = re.compile(
    "CUDA (error: )?out of memory|Cannot allocate memory|Too many open files"
    "|Resource temporarily unavailable|can't start new thread"
)
#: wandb's service announces its port before another of its threads listens there.
_WANDB_TOO_SLOW = re.compile(r"Connection to wandb service failed: .*Connection refused")
_NEEDS_A_GPU = re.compile("Found no NVIDIA driver|not compiled with CUDA|No CUDA GPUs")
_LEAST_FREE_BYTES = 20 * 10**6


class Executor:
    def __init__(
        self,
        shared: Shared,
        parents: Parents,
        mode: str,
        device: str,
        packages: Mapping[str, str] | None = None,
        ranks: int = 0,
    ) -> None:
        self._ranks = ranks or parents.launch.ranks
        self._shared, self._parents, self._device = shared, parents, device
        self._mode, self._packages = mode, packages
        self._cuda_works = False
        self._probing = threading.Lock()
        #: Why the mode's engine does not run. None until a case has failed.
        self._engine_fault: str | None = None
        self._first_attempts: dict[tuple[str, str, bool], Attempt] = {}
        self._first_locks: dict[tuple[str, str, bool], threading.Lock] = {}

    def conclude(self, case: Case, variant: str, *, again: bool = False) -> Conclusion:
        attempt = self._attempt if again else self._first_attempt
        if self._engine_fault:
            raise MachineError(self._engine_fault)
        first = attempt(case, variant)
        if self._mode in SHARDED and first.status not in ("passed", "skipped"):
            self._check_engine(case)
            if self._device == "cpu" and _NEEDS_A_GPU.search(first.summary):
                raise MachineError(f"In {self._mode} mode this needs a GPU. {first.summary}")
        return conclude(
            case,
            first,
            control=lambda: attempt(case, variant, control=True),
            known=self._shared.known,
            attempt_of=lambda other: self._first_attempt(other, variant),
            control_of=lambda other: self._first_attempt(other, variant, control=True),
            mode=self._mode,
            packages=self._packages,
            fixes=FixTrial(
                self._shared.fixable.get(self._mode, ()),
                variant,
                lambda other, control: attempt(case, other, control=control),
            ),
        )

    def run_control_early(self, case: Case, variant: str) -> None:
        """Run the control that `conclude` will ask for if the bug strikes where it is declared."""
        declared = self._mode in case.strikes_in and case.strikes.hold(self._packages or {})
        if declared and variant == "stock" and case.control is not None:
            with contextlib.suppress(MachineError, OSError):  # `conclude` tries it again.
                self._first_attempt(case, variant, control=True)

    def _check_engine(self, case: Case) -> None:
        """A failure is the stack's only if the engine can run on this device."""
        with self._probing:
            if self._engine_fault is None:
                probe = self._attempt(case, "stock", probe=True)
                self._engine_fault = (
                    ""
                    if probe.status == "passed"
                    else (
                        f"This stack cannot run {self._mode} on {self._device}, even without trl. "
                        f"{probe.summary}"
                    )
                )
        if self._engine_fault:
            raise MachineError(self._engine_fault)

    def _first_attempt(self, case: Case, variant: str, *, control: bool = False) -> Attempt:
        """Cached, since a repro's attempt is also used to tell whether its bug blocks others."""
        key = (case.id, variant, control)
        with self._first_locks.setdefault(key, threading.Lock()):
            if key not in self._first_attempts:
                self._first_attempts[key] = self._attempt(case, variant, control=control)
            return self._first_attempts[key]

    def _attempt(
        self, case: Case, variant: str, *, control: bool = False, probe: bool = False
    ) -> Attempt:
        mode, ranks = self._mode, self._ranks
        request = Request(
            case.id, "", variant, self._device, control, mode=mode, probe=probe, ranks=ranks
        )
        for _ in range(_TRIES):
            with self._parents.for_case(case, ranks) as worker:
                try:
                    return self.supervise(worker, request)
                except NeverStartedError:
                    # No slot may be held here: starting a worker takes the lock first, then slots.
                    self._parents.give_up_on(worker)
        raise MachineError(f"The stack's warm parent died {_TRIES} times before the case started.")

    def supervise(self, worker: ParentProcess, request: Request) -> Attempt:
        """Run the request in a new folder."""
        shared = self._shared
        signatures = [known.signature for known in shared.known if known.signature]
        with shared.slots.take(self._ranks):
            shared.raise_if_stopped()
            folder = Path(tempfile.mkdtemp(prefix="", dir=shared.cleanup.scratch))
            try:
                ready = dataclasses.replace(
                    request, folder=str(folder), cuda_works=self._cuda_works
                )
                ranks = worker.start(ready)
                attempt = Supervisor(ranks, folder, shared.limits, signatures).run()
                shared.raise_if_stopped()  # It may have been ended by the interruption.
                _check_machine(attempt, folder)
                if self._device == "cuda" and attempt.status == "passed":
                    self._cuda_works = True
                return attempt
            finally:
                shutil.rmtree(folder, ignore_errors=True)


def _check_machine(attempt: Attempt, folder: Path) -> None:
    """Raise if it was the machine that failed, and not the stack."""
    if attempt.status in ("passed", "skipped"):
        return
    if attempt.status == "unable":
        raise MachineError(attempt.summary)
    said = " ".join(link.message for rank in attempt.ranks for link in rank.chain)
    # Libraries word a failed write in many ways, so the disk itself is asked too.
    if _FULL_DISK.search(said) or shutil.disk_usage(folder.parent).free < _LEAST_FREE_BYTES:
        raise MachineError("The disk for temporary files is full. Free some space, or set TMPDIR.")
    if shortage := _SHORTAGE.search(said):
        raise MachineError(f"The machine ran short: {shortage[0]}. Try fewer --jobs.")
    if _WANDB_TOO_SLOW.search(said):
        raise MachineError("wandb's service was not yet listening. Run again, or try fewer --jobs.")
