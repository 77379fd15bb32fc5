"""Runs a command and says what it cost."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    #: Processor seconds, with those of the children that it waited for.
    cpu: float
    peak_mb: float
    code: int


def run(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Cost:
    began = time.monotonic()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.monotonic() - began, cpu, usage.ru_maxrss * 1024 / 1e6, process.returncode)


def trl_compat(*arguments: str | Path, **variables: str) -> Cost:
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    cost = run([sys.executable, "-m", "trl_compat", *arguments], inherited | variables)
    if cost.code not in (0, 1):
        raise SystemExit(f"Exit {cost.code} from: trl-compat {' '.join(map(str, arguments))}")
    return cost


def show(measure: str, found: str, target: str = "") -> None:
    print(f"{measure:<58}{found:>24}   {target}".rstrip(), flush=True)
