"""Runs ordinary pytest tests with a stack's Python, and outlives one that crashes or hangs."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from trl_compat.errors import MachineError
from trl_compat.kit.evidence import Attempt, Raised, RankEvidence
from trl_compat.kit.supervisor import readable
from trl_compat.kit.watch import Limits, Watch
from trl_compat.runner import warden
from trl_compat.runner.lane import INTERRUPTED

_PLUGIN, _VARIABLE = "trl_compat.kit.recorder", "TRL_COMPAT_RECORD"
#: pytest's exit code when there is no test to run.
_NO_TESTS = 5


@dataclass
class Suite:
    tests: dict[str, Attempt] = field(default_factory=dict)
    #: A folder, file or class that could not be collected. The empty name stands for them all.
    errors: dict[str, Attempt] = field(default_factory=dict)

    def attempt_at(self, test: str) -> Attempt:
        if test in self.tests:
            return self.tests[test]
        for name, attempt in self.errors.items():
            if name in ("", ".") or f"{test}::".startswith((f"{name}::", f"{name}/")):
                return attempt
        return Attempt("skipped", "pytest collects no such test on this stack")


@dataclass(frozen=True)
class Pytest:
    python: Path
    #: From `Corpus.copy_for_stacks`.
    kit: Path
    variables: Mapping[str, str]
    limits: Limits
    keeper: warden.Warden
    stop: threading.Event

    def run(self, paths: Sequence[Path], variant: str) -> Suite:
        suite = Suite()
        while self._go_on(suite, paths, variant):
            pass
        return suite

    def _go_on(self, suite: Suite, paths: Sequence[Path], variant: str) -> bool:
        """Run the tests that have no attempt yet. True if one of them ended pytest early."""
        folder = Path(tempfile.mkdtemp(dir=self.keeper.scratch))
        events = folder / "events"
        events.touch()
        settings = {"variant": variant, "events": str(events), "done": list(suite.tests)}
        (folder / "settings").write_text(json.dumps(settings), encoding="utf-8")
        code, ending = self._supervise(paths, folder)
        log = readable((folder / "log").read_bytes()[-16_384:])

        collected: list[str] | None = None
        running = ""
        for event in _events(events):
            if "unable" in event:
                raise MachineError(f"{event['unable']} Run the gate from another folder.")
            collected = event.get("collected", collected)
            running = event.get("started", "")
            if "test" in event:
                suite.tests[event["test"]] = _attempt(event)
            elif "below" in event:
                suite.errors[event["below"]] = _attempt(event)
        left = set(collected or ()) - suite.tests.keys()
        if running:
            suite.tests[running] = _cut_short(ending, log)
            return len(left) > 1
        if left or (collected is None and code != _NO_TESTS):
            errors = [line for line in log.splitlines() if "error" in line.lower()] or [ending]
            suite.errors.setdefault("", _cut_short(f"pytest stopped: {errors[-1]}", log))
        return False

    def _supervise(self, paths: Sequence[Path], folder: Path) -> tuple[int, str]:
        mark = f"{self.keeper.mark}-{folder.name}."
        command = [str(self.python), "-m", "pytest", "-q", "-p", _PLUGIN]
        command += ["-o", f"cache_dir={folder / 'cache'}", "--basetemp", str(folder / "tmp")]
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                [*command, *(str(Path.cwd() / path) for path in paths)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment() | {warden.VARIABLE: mark, _VARIABLE: f"{folder}/settings"},
                start_new_session=True,
            )
        try:
            cut = self._wait(process, folder / "events")
        finally:
            process.kill()
            warden.end_marked(mark)
            code = process.wait()
        how = f"was killed by signal {-code}" if code < 0 else f"ended with code {code}"
        return code, cut or f"The process {how}"

    def _wait(self, process: subprocess.Popen[bytes], events: Path) -> str:
        """Until it ends, or one test is over a limit: then what that limit is."""
        watch, limits = Watch(), self.limits
        watch.add(process.pid)
        heard, cpu_then = 0, 0.0
        while not self.stop.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
                return ""
            watch.look()
            if (size := events.stat().st_size) != heard:
                heard, cpu_then, watch.idle = size, watch.cpu, 0.0
            if watch.idle > limits.stall:
                return f"It made no progress for {limits.stall:g} s (--stall-limit)"
            if watch.cpu - cpu_then > limits.time:
                return f"It took over {limits.time:g} s of processor time (--time-limit)"
            if watch.largest > limits.memory:
                return f"A process held over {limits.memory / 1e9:g} GB (--memory-limit)"
        raise MachineError(INTERRUPTED)

    def _environment(self) -> dict[str, str]:
        """The user's own, since their tests may need their models, tokens and data."""
        own = {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}
        firsts = {"PATH": self.python.parent, "PYTHONPATH": self.kit}
        for name, first in firsts.items():
            own[name] = os.pathsep.join(filter(None, [str(first), own.get(name)]))
        return own | {"VIRTUAL_ENV": str(self.python.parent.parent), **self.variables}


def _events(file: Path) -> list[dict[str, Any]]:
    events = []
    for line in filter(None, file.read_bytes().split(b"\n")):
        with contextlib.suppress(ValueError):  # Cut short by a kill.
            events.append(json.loads(line))
    return events


def _attempt(event: dict[str, Any]) -> Attempt:
    summary, seconds = event.get("summary", ""), event.get("seconds", 0.0)
    if event["status"] != "raised":
        return Attempt(event["status"], summary, seconds)
    chain = msgspec.convert(event.get("chain", ()), tuple[Raised, ...])
    if chain:
        summary = f"{chain[0].type}: {chain[0].message}".splitlines()[0][:300]
    log = readable(event["log"].encode(errors="replace"))
    return Attempt("raised", summary, seconds, ranks=(RankEvidence(0, chain, log=log),))


def _cut_short(summary: str, log: str) -> Attempt:
    return Attempt("crashed", summary[:300], ranks=(RankEvidence(0, log=log),))
