"""However a run ends, what finished is kept, nothing outlives it, and the same command resumes."""

import contextlib
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from trl_compat.results import file

CASES = (Path(__file__).parent / "interrupted" / "test_waits.py").read_text()


@pytest.fixture
def command(tmp_path, stacks):
    """Its cases are new to the cache, since they name this test's folder."""
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "test_waits.py").write_text(
        CASES.replace("SIGNALS_FOLDER", str(tmp_path))
    )
    asked = ["--case", "sft-wait-*", "--variant", "stock", "--device", "cpu", "--jobs", "6"]
    return ["matrix", "--stack", stacks[0], "--repros", tmp_path / "cases", *asked]


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def living(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(" ".join(process.cmdline()))
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_in_the_middle_of_cases(start_cli, cli, command, tmp_path, number):
    run = start_cli(*command, "--out", tmp_path, start_new_session=True, preexec_fn=heed_ctrl_c)
    wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 2, 600)
    wait_for(lambda: "2 results left" in cli(*command, "--dry-run").stdout, 60)
    tree = psutil.Process(run.pid).children(recursive=True)
    assert sum("worker.parent" in line for line in living(tree)) >= 4  # It, and three ranks.
    assert any("wandb" in line and "service" in line for line in living(tree))

    os.killpg(run.pid, number)

    wait_for(lambda: not living(tree), 5)
    run.communicate(timeout=5)
    if number != signal.SIGKILL:
        outcomes = sorted((r.case, r.outcome) for r in file.read(tmp_path).results)
        assert outcomes == [("sft-wait-long", "not-run")] * 2 + [("sft-wait-not", "pass")] * 2
        assert run.returncode == 3
    if number != signal.SIGTERM:  # Which ends in the same state as Ctrl-C.
        (tmp_path / "go").touch()
        assert cli(*command, "--out", tmp_path).returncode == 0
        reused = sorted((r.case, r.reused) for r in file.read(tmp_path).results)
        assert reused == [("sft-wait-long", False)] * 2 + [("sft-wait-not", True)] * 2


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_killed_while_importing(start_cli, command, tmp_path):
    run = start_cli(*command, "--isolate", "--out", tmp_path)  # So that torchrun is among them.
    host = psutil.Process(run.pid)
    wait_for(lambda: sum("worker.parent" in line for line in living(host.children(True))) >= 4, 600)
    tree = host.children(recursive=True)

    run.kill()

    wait_for(lambda: not living(tree), 5)
    run.communicate()


def test_two_runs_at_once(start_cli, command, tmp_path):
    runs = [start_cli(*command, "--fresh", "--out", tmp_path / out) for out in "ab"]
    (tmp_path / "go").touch()

    for run, out in zip(runs, "ab", strict=True):
        output = run.communicate(timeout=600)
        assert run.returncode == 0, output
        assert [result.outcome for result in file.read(tmp_path / out).results] == ["pass"] * 4
