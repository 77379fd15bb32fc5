"""Ranks that die without a report, alone or with their warm parent."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from trl_compat.worker import supervisor
from trl_compat.worker.process_tree import Limits
from trl_compat.worker.supervisor import Rank, Supervisor


@pytest.fixture
def dead_ranks():
    """Three ranks whose process is gone, and the write ends of their pipes."""
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    opened = [Rank.open() for _ in range(3)]
    for _, (_, report) in opened:
        os.write(report, json.dumps({"pid": gone.pid}).encode() + b"\n")
    return [rank for rank, _ in opened], [end for _, ends in opened for end in ends]


@pytest.fixture
def clock(monkeypatch):
    """The supervisor's time, which passes without any waiting."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    read = Supervisor._read

    def read_without_waiting(self, timeout):
        read(self, 0)
        clock.now += timeout

    monkeypatch.setattr(supervisor, "time", clock)
    monkeypatch.setattr(Supervisor, "_read", read_without_waiting)
    return clock


@pytest.mark.parametrize(("pipes_close", "waits"), [(True, 0), (False, 1)])
def test_it_waits_for_a_report_only_while_one_may_come_and_once_for_all_ranks(
    dead_ranks, clock, tmp_path, pipes_close, waits
):
    ranks, ends = dead_ranks
    with contextlib.ExitStack() as pipes:
        for end in ends:
            pipes.callback(os.close, end)
        if pipes_close:
            pipes.close()

        attempt = Supervisor(ranks, tmp_path, Limits(), []).run()

    assert [rank.ended for rank in ranks] == ["died together with its warm parent"] * 3
    assert attempt.seconds // supervisor._PARENT_GRACE == waits


@pytest.mark.parametrize(("late", "ended"), [(10, "killed by SIGABRT"), (600, "warm parent")])
def test_a_busy_parent_has_until_the_limit_for_hangs(clock, tmp_path, monkeypatch, late, ended):
    rank, ends = Rank.open()
    read = Supervisor._read

    def read_a_late_report(self, timeout):
        if clock.now >= late:
            os.write(ends[1], json.dumps({"exit": -signal.SIGABRT}).encode() + b"\n")
        read(self, timeout)

    monkeypatch.setattr(Supervisor, "_read", read_a_late_report)
    with subprocess.Popen([sys.executable, "-c", ""]) as dead, contextlib.ExitStack() as pipes:
        for end in ends:
            pipes.callback(os.close, end)
        os.waitid(os.P_PID, dead.pid, os.WEXITED | os.WNOWAIT)
        os.write(ends[1], json.dumps({"pid": dead.pid}).encode() + b"\n")

        attempt = Supervisor([rank], tmp_path, Limits(stall=60), []).run()

    assert attempt.summary.endswith(ended)
