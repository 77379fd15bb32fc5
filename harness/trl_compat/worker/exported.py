"""Runs the test of an exported script, without pytest and without any fix."""

from __future__ import annotations

import argparse
import contextlib
import faulthandler
import inspect
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import psutil

from trl_compat.kit.cases import Case
from trl_compat.kit.tiny import Tiny
from trl_compat.model import families
from trl_compat.worker import child, variables
from trl_compat.worker.request import Request
from trl_compat.worker.torchrun import launcher

#: Names the temporary folder. It is set only in the processes that run the test.
_FOLDER = "TRL_COMPAT_SCRIPT_FOLDER"
#: Variables that a supervised case gets, but that a script leaves as its user has them.
_LEFT_ALONE = ("HOME", "TMPDIR", "USER", "LANG", "PYTHONNOUSERSITE", "PYTORCH_NVML")


def run(
    test: Callable[..., None],
    *,
    id: str,
    ranks: int,
    device: str,
    trainer: str = "",
    family: str = families.DEFAULT,
    threads: int = 1,
    arguments: Mapping[str, Any] | None = None,
    control: Mapping[str, Any] | None = None,
    may_hang: bool = False,
    mode: str = "",
) -> None:
    """Start the script again, once for each rank, and call the test there.

    `arguments` go to the test, and with `--control` so does `control`. With `may_hang`, a run that
    stops making progress is ended. `mode` is needed only for a sharded one.
    """
    parser = argparse.ArgumentParser()
    if control:
        parser.add_argument("--control", action="store_true", help="run without the trigger")
    changed = control if getattr(parser.parse_args(), "control", False) else None
    if _FOLDER not in os.environ:
        sys.exit(_start_ranks(ranks, device, may_hang))

    faulthandler.enable()
    faulthandler.register(signal.SIGURG, all_threads=False)
    child.enter(Request(id, os.environ[_FOLDER], device=device, mode=mode))
    file = Path(inspect.getfile(test))
    tiny = Tiny(Case(id, "", file, trainer=trainer, family=family, threads=threads))
    tiny.start(os.environ[_FOLDER], device, [])
    test(**{**_fixtures(test, tiny), **(arguments or {}), **(changed or {})})
    tiny.finish()
    if tiny.ranks.mine == 0:
        print("Passed.")


def _fixtures(test: Callable[..., None], tiny: Tiny) -> dict[str, Any]:
    wanted = inspect.signature(test).parameters
    fixtures = {"tiny": tiny, "tmp_path": Path.cwd()}
    if "monkeypatch" in wanted:
        import pytest

        fixtures["monkeypatch"] = pytest.MonkeyPatch()
    return {name: fixture for name, fixture in fixtures.items() if name in wanted}


def _start_ranks(ranks: int, device: str, may_hang: bool) -> int | str:
    """Run the script in a temporary folder, offline. Returns an exit code or an error message."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return "Run this script with plain python. It starts torchrun itself if `ranks` is above 1."
    gpus = ranks if device == "cuda" else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    of_cases = variables.for_cases({}, Path())
    env = {**os.environ, **{k: v for k, v in of_cases.items() if not k.startswith(_LEFT_ALONE)}}
    env["CUDA_VISIBLE_DEVICES"] = ",".join(visible[:gpus])
    command = [*launcher(Path(sys.executable), ranks), *sys.argv]
    with tempfile.TemporaryDirectory() as folder:
        env[_FOLDER] = folder
        code = end_if_it_hangs(command, env) if may_hang else subprocess.call(command, env=env)
    return code if code >= 0 else f"Killed by {signal.Signals(-code).name}."


def end_if_it_hangs(command: list[str], env: dict[str, str], patience: int = 20) -> int:
    """Run a command. If it is idle for `patience` seconds, print its stacks and kill it."""
    main, before = psutil.Popen(command, env=env), 0.0
    while True:
        with contextlib.suppress(psutil.TimeoutExpired):
            return main.wait(patience) or 0
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [main, *main.children(recursive=True)]
            used = sum(sum(process.cpu_times()[:4]) for process in processes)
            if abs(used - before) < 0.04 * patience:
                break
            before = used
    print(f"\nIt hangs: no progress for {patience} s. Its processes wait at:", file=sys.stderr)
    for number in (signal.SIGURG, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
            time.sleep(0.2 * (number == signal.SIGURG))
    return 1
