"""The ranks of a case. In `single` mode there is one, and none of this touches torch."""

from __future__ import annotations

import faulthandler
import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from trl_compat.model import stacktrace
from trl_compat.model.modes import TORCHRUN_VARIABLES

T = TypeVar("T")
#: On an exception from `apart`: the frames that it passed through there.
FRAMES_APART = "frames_apart"


class Ranks:
    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self._device = folder, device
        self._joined = False

    @property
    def count(self) -> int:
        return int(os.environ.get("WORLD_SIZE", "1"))

    @property
    def mine(self) -> int:
        return int(os.environ.get("RANK", "0"))

    def join(self) -> None:
        """Meet in a file: many cases run under one torchrun, and ports would collide."""
        if self.count == 1 or self._joined:
            return
        import torch

        if faulthandler.is_enabled():
            # gloo aborts in a thread of its own, which has no Python frames to report.
            faulthandler.enable(2, all_threads=True)
        if self._device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group(
            "nccl" if self._device == "cuda" else "gloo",
            store=torch.distributed.FileStore(str(self._folder / "rendezvous"), self.count),
            rank=self.mine,
            world_size=self.count,
        )
        self._joined = True
        if self._device == "cpu" and sys.version_info < (3, 12):
            # A fork right after a collective can catch a thread of gloo inside the interpreter's
            # own locks, and the child, such as a loader's worker, then never starts.
            os.register_at_fork(before=lambda: time.sleep(0.05))

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        if self.count == 1:
            return [value]
        import torch

        self.join()
        values: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        """Return when every rank has got here."""
        if self.count > 1:
            import torch

            self.join()
            torch.distributed.barrier()

    def alone(self, work: Callable[[], T]) -> T:
        """What `work` returns in a process that is no rank at all. Call it before any trainer."""
        if self._joined:
            raise RuntimeError("alone() must come before the first trainer of a case.")
        return self.gather(apart(work) if self.mine == 0 else None)[0]  # type: ignore[return-value]


def share_the_only_gpu() -> None:
    """If several ranks see just one GPU, make each a node of its own with that GPU.

    NCCL refuses two ranks of one host on one GPU. With a host id each, they connect by sockets.
    """
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1
    if several and len(os.environ.get("CUDA_VISIBLE_DEVICES", ",").split(",")) == 1:
        os.environ.update(LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
        os.environ.update(NCCL_HOSTID=f"rank-{os.environ['RANK']}")
        os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")


def apart(work: Callable[[], T]) -> T:
    """Do some work in a fork that torchrun's variables do not reach, on this rank's GPU alone."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            # With several GPUs in sight, Trainer would use them all through DataParallel.
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            own = int(os.environ.get("LOCAL_RANK", "0"))
            os.environ["CUDA_VISIBLE_DEVICES"] = "".join(visible[own : own + 1])
            for name in [name for name in os.environ if name.startswith(TORCHRUN_VARIABLES)]:
                del os.environ[name]
            with os.fdopen(writing, "wb") as pipe:
                try:
                    pickle.dump((work(), None), pipe)
                except Exception as error:
                    sys.excepthook(type(error), error, error.__traceback__)
                    # A pickle holds no traceback, and a signature may name one of its frames.
                    vars(error)[FRAMES_APART] = stacktrace.frames_of(error)
                    pickle.dump((None, error), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        value, failure = pickle.load(pipe)
    os.waitpid(pid, 0)
    if failure is not None:
        raise failure
    return value  # type: ignore[no-any-return]
