"""Runs a command and says what it cost."""

from __future__ import annotations

import contextlib
import math
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float = 0.0
    #: Processor seconds, with those of the children that it waited for.
    cpu: float = 0.0
    #: The most memory of any of those processes, and of the command's own.
    peak_mb: float = 0.0
    own_mb: float = 0.0
    code: int = 0
    #: Seconds until a gate told of one.
    first_finding: float = math.inf


def run(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Cost:
    cost, began, ended = Cost(), time.monotonic(), threading.Event()
    process = subprocess.Popen(
        command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )

    def listen() -> None:
        with process.stderr or contextlib.nullcontext(()) as lines:
            for line in lines:
                if b"Found so far" in line:
                    cost.first_finding = min(cost.first_finding, time.monotonic() - began)

    def watch() -> None:
        while not ended.wait(0.1):
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status):
                    cost.own_mb = int(kilobytes) * 1024 / 1e6

    for work in (listen, watch):
        threading.Thread(target=work, daemon=True).start()
    _, status, usage = os.wait4(process.pid, 0)
    ended.set()
    cost.seconds, cost.cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    cost.peak_mb = usage.ru_maxrss * 1024 / 1e6
    cost.code = process.returncode = os.waitstatus_to_exitcode(status)
    return cost


def trl_compat(*arguments: str | Path, **variables: str) -> Cost:
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    cost = run([sys.executable, "-m", "trl_compat", *arguments], inherited | variables)
    if cost.code not in (0, 1):
        raise SystemExit(f"Exit {cost.code} from: trl-compat {' '.join(map(str, arguments))}")
    return cost


def show(measure: str, found: str, target: str = "") -> None:
    print(f"{measure:<58}{found:>24}   {target}".rstrip(), flush=True)
