"""The host's side of a stack's warm parent, or of the warm parents under one torchrun."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import os
import site
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from trl_compat.errors import MachineError
from trl_compat.runner import cleanup
from trl_compat.worker import variables
from trl_compat.worker.process_tree import Limits, Watch
from trl_compat.worker.request import NEEDS_TORCHRUN, Request
from trl_compat.worker.supervisor import NeverStartedError, Rank, readable
from trl_compat.worker.torchrun import launcher

_numbers = itertools.count()


class StartError(MachineError):
    """A worker died or stalled before it could take a request."""


@dataclasses.dataclass(frozen=True)
class Launch:
    """All that decides how a worker starts."""

    python: Path
    #: From `CaseSet.copy_for_stacks`.
    kit: Path
    #: More than one means torchrun.
    ranks: int
    #: Whether to import the stack before forking, and then which trainers and optional packages.
    warm: bool
    trainers: Sequence[str]
    packages: Sequence[str]
    variables: Mapping[str, str]
    #: The files of cases to collect, inside `kit`. With none, all are.
    files: Sequence[str] = ()
    #: Whether to import what DeepSpeed and FSDP need too.
    sharded: bool = False

    def environment(self, home: Path, mark: str) -> dict[str, str]:
        """All the variables of a process that runs cases."""
        search = filter(None, [str(self.kit), self.variables.get("PYTHONPATH")])
        return {
            **variables.for_cases(os.environ, home),
            **self.variables,
            "PYTHONPATH": os.pathsep.join(search),
            cleanup.VARIABLE: mark,
        }


class ParentProcess:
    def __init__(self, launch: Launch, cleaner: cleanup.Cleanup, limits: Limits) -> None:
        number = next(_numbers)
        self._mark = f"{cleaner.mark}-{number}."
        self._home = cleaner.scratch / f"w{number}"
        self._home.mkdir()
        self._parents: dict[int, socket.socket] = {}
        self._sending = threading.Lock()
        with socket.socket(socket.AF_UNIX) as server, (self._home / "log").open("wb") as log:
            server.bind(str(self._home / "server"))
            server.listen()
            self._process = subprocess.Popen(
                _command(launch, server.getsockname()),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._home,
                env=launch.environment(self._home, self._mark),
                start_new_session=True,
            )
            try:
                self._await_parents(server, launch.ranks, limits)
            except BaseException:
                self.close()
                raise

    def _await_parents(self, server: socket.socket, count: int, limits: Limits) -> None:
        watch = Watch()
        watch.add(self._process.pid)
        server.settimeout(0.5)
        while len(self._parents) < count:
            with contextlib.suppress(TimeoutError):
                parent, _ = server.accept()
                if rank := parent.recv(1):
                    parent.settimeout(limits.stall + limits.time)
                    self._parents[rank[0]] = parent
                    continue
                parent.close()
            watch.look()
            # A case's own limits may be tight, but a first import is slow on any machine.
            usual = Limits()
            stuck = watch.idle > max(limits.stall, usual.stall) or watch.cpu > usual.time * count
            if stuck or self._process.poll() is not None:
                last = readable((self._home / "log").read_bytes()).splitlines()[-12:]
                how = "stalled" if stuck else f"ended with code {self._process.returncode}"
                raise StartError(
                    "\n".join([f"The stack's Python {how} before any case ran.", *last])
                )

    @property
    def can_fork_ranks(self) -> bool:
        return NEEDS_TORCHRUN not in self._parents

    def start(self, request: Request) -> list[Rank]:
        """Have each parent fork one rank of the request, or the only parent fork them all."""
        message = json.dumps(dataclasses.asdict(request)).encode()
        ranks = []
        with self._sending:
            try:
                for _, parent in sorted(self._parents.items()):
                    with contextlib.ExitStack() as opened:
                        ends = []
                        for _ in range(request.ranks // len(self._parents)):
                            rank, own = Rank.open()
                            ranks.append(rank)
                            ends += own
                            for end in own:
                                opened.callback(os.close, end)
                        socket.send_fds(parent, [message], ends)
                if not all(parent.recv(1) for parent in self._parents.values()):
                    raise ConnectionResetError
            except OSError:
                for rank in ranks:
                    rank.close()
                raise NeverStartedError from None
        return ranks

    def close(self) -> None:
        self._process.kill()
        cleanup.end_marked(self._mark)
        self._process.wait()
        for parent in self._parents.values():
            parent.close()


def _command(launch: Launch, address: str) -> list[str]:
    request = {
        "address": address,
        "root": str(launch.kit / "repros"),
        "warm": launch.warm,
        "trainers": list(launch.trainers),
        "packages": list(launch.packages),
        "files": [str(launch.kit / file) for file in launch.files],
        "sharded": launch.sharded,
        "broken": [],
    }
    return [
        *launcher(launch.python, launch.ranks),
        *("-m", "trl_compat.worker.parent", json.dumps(request)),
    ]


def import_path_here() -> dict[str, str]:
    """Variables that let a worker import this process's packages, though its HOME differs."""
    extra = [Path(p).resolve() for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, extra))}
    if site.getusersitepackages() in sys.path:
        variables |= {"PYTHONNOUSERSITE": "", "PYTHONUSERBASE": site.getuserbase()}
    return variables
