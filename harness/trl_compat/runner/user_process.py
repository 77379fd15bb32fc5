"""Runs a team's own program with a stack's Python first on its path, and within the limits."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trl_compat.errors import MachineError
from trl_compat.runner import cleanup
from trl_compat.runner.parents import INTERRUPTED
from trl_compat.worker.process_tree import Limits, Watch

#: As a shell gives it.
_NOT_FOUND = 127


@dataclass(frozen=True)
class Ending:
    code: int
    #: The limit at which it was ended, if it was.
    limit: str = ""
    #: That limit was the one for making no progress.
    stalled: bool = False
    #: The most bytes that one process held.
    memory: int = 0

    def __str__(self) -> str:
        killed = f"was killed by signal {-self.code}"
        return (
            self.limit
            or f"The process {killed if self.code < 0 else f'ended with code {self.code}'}"
        )


def run_watched(
    command: Sequence[str],
    *,
    python: Path,
    first_on_path: Path,
    variables: Mapping[str, str],
    log: Path,
    limits: Limits,
    cleaner: cleanup.Cleanup,
    stop: threading.Event,
    progress: Path | None = None,
) -> Ending:
    """Ends all that it started. The limits on time start again whenever `progress` grows."""
    mark = f"{cleaner.mark}-{secrets.token_hex(4)}."
    environment = _environment(python, first_on_path, variables) | {cleanup.VARIABLE: mark}
    # Not a pipe, which a process that is left behind would hold open.
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            output.write(f"error: cannot start {command[0]}: {error.strerror}\n".encode())
            return Ending(_NOT_FOUND)
    watch = Watch()
    try:
        limit = _wait(process, watch, limits, stop, progress)
    finally:
        process.kill()
        cleanup.end_marked(mark)
        code = process.wait()
    return Ending(code, limit, bool(limit) and watch.idle > limits.stall, watch.largest)


def read_events(file: Path) -> list[dict[str, Any]]:
    """What a program wrote as lines of JSON."""
    events = []
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # Cut short by a kill.
            events.append(json.loads(line))
    return events


def _wait(
    process: subprocess.Popen[bytes],
    watch: Watch,
    limits: Limits,
    stop: threading.Event,
    progress: Path | None,
) -> str:
    """Until it ends, or is over a limit: then what that limit is."""
    watch.add(process.pid)
    heard, cpu_then = 0, 0.0
    while not stop.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
            return ""
        watch.look()
        if progress and (size := progress.stat().st_size) != heard:
            heard, cpu_then, watch.idle = size, watch.cpu, 0.0
        if watch.idle > limits.stall:
            return f"It made no progress for {limits.stall:g} s (--stall-limit)"
        if watch.cpu - cpu_then > limits.time:
            return f"It took over {limits.time:g} s of processor time (--time-limit)"
        if watch.largest > limits.memory:
            return f"A process held over {limits.memory / 1e9:g} GB (--memory-limit)"
    raise MachineError(INTERRUPTED)


def _environment(python: Path, first: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The user's own, since their code may need their models, tokens and data."""
    own = {**os.environ, **variables}
    own.pop("PYTHONHOME", None)
    for name, firsts in {"PATH": [first, python.parent], "PYTHONPATH": [first]}.items():
        own[name] = os.pathsep.join(filter(None, [*map(str, firsts), own.get(name)]))
    # pytest turns its own crash report off before the interpreter exits.
    return own | {"VIRTUAL_ENV": str(python.parent.parent), "PYTHONFAULTHANDLER": "1"}
