"""A warm parent: imports a stack once, then forks a child for each request that the host sends.

Run as `python -m trl_compat.worker.parent OPTIONS`, alone or as each rank of a torchrun.
"""

from __future__ import annotations

import dataclasses
import functools
import gc
import itertools
import json
import os
import select
import socket
import sys
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from trl_compat.worker import child, engine_probe, huge_pages, plugin, preload, torchrun
from trl_compat.worker.request import NEEDS_TORCHRUN, Request

#: Making forks cheaper takes half a second, which a few cases would not win back.
_MANY_FORKS = 16
#: Two for each rank.
_MOST_PIPES = 128


class _Forker:
    """A pytest plugin that runs the collected cases on request, not in order."""

    def __init__(self, address: str, greeting: int) -> None:
        self._address, self._greeting = address, greeting
        self._host = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        #: The report pipe of each living child.
        self._children: dict[int, int] = {}
        self._error: BaseException | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            return True
        items = {case.id: item for item in session.items if (case := plugin.case_of(item))}
        gc.freeze()  # accelerate collects garbage for each trainer, and need not visit pytest's.
        self._host.connect(self._address)
        self._host.sendall(bytes([self._greeting]))
        forks = itertools.count(1)
        while True:
            if select.select([self._host], [], [], 0.05 if self._children else None)[0]:
                message, pipes, _, _ = socket.recv_fds(self._host, 1 << 16, _MOST_PIPES)
                if not message:
                    os._exit(0)
                request = Request(**json.loads(message))
                self._fork(request, items[request.case], pipes)
                self._host.sendall(b".")
                if next(forks) == _MANY_FORKS:
                    huge_pages.use_for_the_heap()
            self._reap()

    def _fork(self, request: Request, item: pytest.Item, pipes: list[int]) -> None:
        """One child for each pair of pipes. None starts until all exist, since it may end this."""
        waiting, all_forked = os.pipe()
        for rank, (log, report) in enumerate(zip(pipes[::2], pipes[1::2])):
            pid = os.fork()
            if pid == 0:
                self._host.close()
                for pipe in [all_forked, *self._children.values(), *pipes[2 * rank + 2 :]]:
                    os.close(pipe)
                os.read(waiting, 1)
                os.close(waiting)
                own = dataclasses.replace(request, rank=rank) if len(pipes) > 2 else request
                child.become(own, log, report, functools.partial(self._run, item, own))
            os.close(log)
            self._children[pid] = report
        os.close(waiting)
        os.close(all_forked)

    def _reap(self) -> None:
        for pid in list(self._children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                report = self._children.pop(pid)
                child.tell(report, {"exit": os.waitstatus_to_exitcode(status)})
                os.close(report)

    def _run(self, item: pytest.Item, request: Request) -> child.Report:
        if request.probe:
            engine_probe.train_without_trl(request)
            return {"status": "passed"}
        item.stash[plugin.REQUEST] = request
        runtestprotocol(item, log=False)
        if self._error is not None:
            raise self._error
        return item.stash[plugin.REPORT]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None and self._error is None:
            self._error = call.excinfo.value


def main(options: dict[str, Any]) -> int:
    with torchrun.noting_reads() as read:
        if options["warm"]:
            _import_the_stack(options)
    greeting = int(os.environ.get("RANK", NEEDS_TORCHRUN if read else 0))
    files = options["files"] or sorted(map(str, Path(options["root"]).rglob("test_*.py")))
    forker = _Forker(options["address"], greeting)
    return plugin.run_pytest(options["root"], files, forker, "--tb=no")


def _import_the_stack(options: dict[str, Any]) -> None:
    wanted = preload.modules_for(options["trainers"], options["packages"])
    sound = [name for name in wanted if name not in options["broken"]]
    broken = preload.preload(sound, sharded=options["sharded"])
    if broken or preload.touched_cuda():
        # A failed import leaves parts of itself behind, and a second try may fail differently.
        # So start again without it, and let each case meet the failure as a user would.
        again = {**options, "broken": options["broken"] + broken, "warm": bool(broken)}
        os.execv(sys.executable, [sys.executable, "-m", __spec__.name, json.dumps(again)])


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
