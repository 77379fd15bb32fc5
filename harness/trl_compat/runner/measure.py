"""Runs a schedule and gathers its results."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

from trl_compat import __version__
from trl_compat.results.record import Results, Run
from trl_compat.runner import provenance
from trl_compat.runner.schedule import Schedule
from trl_compat.runner.workers import Workers


def measure(
    schedule: Schedule,
    *,
    profile: str = "",
    selection: str = "",
    shard: tuple[int, int] | None = None,
    workers: Workers | None = None,
) -> Results:
    began, started = time.monotonic(), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    commit = provenance.commit()
    schedule.run(workers)
    seconds = round(time.monotonic() - began, 1)
    run = Run(started, seconds, __version__, schedule.machine, commit, profile, selection, shard)
    return _gather(schedule, run)


def _gather(schedule: Schedule, run: Run) -> Results:
    stack_runs = schedule.stack_runs
    results = [one.results[cell] for one in stack_runs for cell in one.cells if cell in one.results]
    named = {result.case for result in results} | {result.blocked_by for result in results}
    return Results(
        runs=[run],
        cases={id: case for id, case in schedule.cases.items() if id in named},
        stacks={stack_run.info.plan.id: stack_run.info for stack_run in stack_runs},
        results=results,
        evidence={key: one for stack_run in stack_runs for key, one in stack_run.evidence.items()},
    )


@contextlib.contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """During the block, an interruption sets `stop`, so that what has finished is kept."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # An ignored signal stays ignored: that is how `nohup` keeps a run alive.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
