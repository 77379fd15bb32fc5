"""Watches the ranks of one attempt until it ends, one way or another, and gathers the evidence."""

from __future__ import annotations

import contextlib
import json
import os
import re
import selectors
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from trl_compat.kit.signatures import Signature
from trl_compat.model import stacktrace
from trl_compat.model.evidence import Attempt, Raised, RankEvidence, Stalled, Violation
from trl_compat.worker.process_tree import Limits, Watch

_LOOK_EVERY = 0.2
#: Seconds without progress after which a process's stack trace is requested.
_SUSPECT_AFTER = 1.0
#: Seconds that idle ranks get to notice that a peer has failed.
_PEER_GRACE = 2.0
#: Seconds that the warm parents get to report how their ranks ended.
_PARENT_GRACE = 2.0
_LOG_BYTES, _LOG_CHARACTERS = 65_536, 2_000
_LOST_PEER = re.compile(r"(closed|reset) by (remote )?peer|gloo.*Broken pipe|remote process exited")
#: Terminal codes, and the list that ends Python's crash report and would fill the whole tail.
_CLUTTER = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^Extension modules: .*", re.MULTILINE)
#: The stacks in Python's crash report, one for each thread.
_STACKS = re.compile(r"(?:^.*\(most recent call first\):\n(?:  .*\n)*\n?)+", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_CRASH_FRAMES = 20


class NeverStartedError(Exception):
    """The process that was to fork a rank died first. It says nothing of the case."""


@dataclass
class Rank:
    """The supervisor's side of one rank: two pipes, and what has come through them."""

    log_pipe: int
    report_pipe: int
    pid: int = 0
    report: dict[str, Any] = field(default_factory=dict)
    ended: str = ""
    stalled: dict[int, Stalled] = field(default_factory=dict)
    log: bytes = b""
    unread: bytes = b""

    @classmethod
    def open(cls) -> tuple[Rank, list[int]]:
        """A rank, and the ends of its log and report pipes that its process writes to."""
        (log, log_end), (report, report_end) = os.pipe(), os.pipe()
        return cls(log, report), [log_end, report_end]

    def close(self) -> None:
        os.close(self.log_pipe)
        os.close(self.report_pipe)

    @property
    def done(self) -> bool:
        return bool(self.report or self.ended)

    @property
    def failed(self) -> bool:
        return bool(self.ended) or self.report.get("status") in ("raised", "unable")

    def evidence(self, number: int) -> RankEvidence:
        # The innermost of the stalled processes are the ones that the others wait for.
        stalled = sorted(self.stalled.values(), key=lambda process: -len(process.frames))
        return RankEvidence(
            number,
            tuple(
                Raised(link["type"], link["message"], tuple(link["frames"]))
                for link in self.report.get("chain", ())
            ),
            tuple(dict.fromkeys(stalled)),
            tuple(Violation(**violation) for violation in self.report.get("violations", ())),
            self.ended,
            readable(self.log),
        )


def readable(log: bytes) -> str:
    """The tail of some output, as a terminal would have left it."""
    text = _CLUTTER.sub("", log.decode(errors="replace"))
    text = _STACKS.sub(_innermost_frames, text)
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    whole = "\n".join(filter(None, lines))
    tail = whole[-_LOG_CHARACTERS:]
    return tail if tail == whole else tail.partition("\n")[2] or tail


def _innermost_frames(stacks: re.Match[str]) -> str:
    """Of the thread that crashed, or else of the main thread, which Python reports last."""
    threads = stacks[0].strip().split("\n\n")
    thread = next((text for text in threads if text.startswith("Current")), threads[-1])
    frames = [(file, int(line), name) for file, line, name in _FRAME.findall(thread)]
    return "".join(f"{frame}\n" for frame in stacktrace.shorten(frames[::-1])[-_CRASH_FRAMES:])


class Supervisor:
    def __init__(
        self, ranks: Sequence[Rank], folder: Path, limits: Limits, known: Sequence[Signature]
    ) -> None:
        self._ranks, self._folder, self._limits, self._known = ranks, folder, limits, known
        self._watch = Watch()
        self._cpu_before_failure = 0.0
        self._selector = selectors.DefaultSelector()
        #: Why the attempt was cut short: a status and a summary.
        self._cut: tuple[str, str] | None = None

    def run(self) -> Attempt:
        started = time.monotonic()
        try:
            for rank in self._ranks:
                self._selector.register(rank.log_pipe, selectors.EVENT_READ, rank)
                self._selector.register(rank.report_pipe, selectors.EVENT_READ, rank)
            next_look = started + _LOOK_EVERY
            while not all(rank.done for rank in self._ranks):
                self._read(max(0.0, next_look - time.monotonic()))
                if time.monotonic() >= next_look:
                    if self._should_stop():
                        break
                    next_look = time.monotonic() + _LOOK_EVERY
            seconds = time.monotonic() - started
            self._read(0)
        finally:
            self._end()
        return self._attempt(seconds)

    def _read(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            rank, chunk = key.data, os.read(key.fd, 1 << 16)
            if not chunk:
                self._selector.unregister(key.fd)
                if key.fd == rank.report_pipe and not rank.pid and not rank.done:
                    raise NeverStartedError
            elif key.fd == rank.log_pipe:
                rank.log = (rank.log + chunk)[-_LOG_BYTES:]
            else:
                *lines, rank.unread = (rank.unread + chunk).split(b"\n")
                for line in filter(None, lines):
                    with contextlib.suppress(ValueError):
                        self._receive(rank, json.loads(line))

    def _receive(self, rank: Rank, message: dict[str, Any]) -> None:
        if "pid" in message:
            rank.pid = message["pid"]
            self._watch.add(rank.pid)
        elif "exit" not in message:
            rank.report, rank.ended = message, ""
            if rank.failed:
                self._watch.discover()  # It is about to exit, and would orphan its children.
        elif not rank.report:
            code = message["exit"]
            rank.ended = f"exited with code {code}" if code >= 0 else f"killed by {_signal(-code)}"

    def _should_stop(self) -> bool:
        watch, limits = self._watch, self._limits
        watch.look()
        self._check_dead_ranks()
        if watch.largest > limits.memory:
            self._cut = "exceeded", f"Used more than {limits.memory / 1e9:g} GB of memory"
        elif watch.cpu > limits.time:
            self._capture(0)
            self._cut = "exceeded", f"Used more than {limits.time:g} s of processor time"
        elif self._peer_grace_is_over():
            return True
        elif watch.idle >= limits.stall:
            if not all(rank.pid for rank in self._ranks):
                raise NeverStartedError
            self._capture(0)
            self._cut = "hung", f"No progress for {limits.stall:g} s"
        elif self._shows_a_known_hang():
            self._capture(0)
            self._cut = "hung", "No progress"
        return self._cut is not None

    def _check_dead_ranks(self) -> None:
        """A live parent reports how its rank ended. A closed pipe means that the parent died."""
        started = time.monotonic()
        deadline = started + _PARENT_GRACE
        for rank in self._ranks:
            if rank.pid and not self._watch.is_alive(rank.pid):
                open_pipes = self._selector.get_map()
                while not rank.done and rank.report_pipe in open_pipes:
                    now = time.monotonic()
                    # A dead rank keeps its id until its parent, which may be busy, collects it.
                    if psutil.pid_exists(rank.pid) and now - started < self._limits.stall:
                        deadline = now + _PARENT_GRACE
                    if now >= deadline:
                        break
                    self._read(0.1)
                if not rank.done:
                    rank.ended = "died together with its warm parent"

    def _peer_grace_is_over(self) -> bool:
        if not any(rank.failed for rank in self._ranks):
            self._cpu_before_failure = self._watch.cpu
            return False
        # A rank that waits for NCCL spins, and so never looks idle.
        spun = self._watch.cpu - self._cpu_before_failure
        return self._watch.idle >= _PEER_GRACE or spun >= 5 * _PEER_GRACE * len(self._ranks)

    def _capture(self, still_for: float) -> None:
        """Keep the stack of each process that has been still for so long, and of no other."""
        suspects = self._watch.still_for(still_for)
        for rank in self._ranks:
            stacks = {
                pid: rank.stalled.get(pid) or stacktrace.capture(pid, self._folder)
                for root, pid in suspects
                if root == rank.pid and not rank.done
            }
            rank.stalled = {pid: stack for pid, stack in stacks.items() if stack}

    def _shows_a_known_hang(self) -> bool:
        self._capture(_SUSPECT_AFTER)
        # Where the system does not name the native library, a still process could be waiting for
        # a busy one, so the whole tree must be idle.
        stuck = tuple(
            process
            for rank in self._ranks
            for process in rank.stalled.values()
            if process.library or self._watch.idle >= _SUSPECT_AFTER
        )
        return any(known.matches(RankEvidence(0, stalled=stuck)) for known in self._known)

    def _end(self) -> None:
        self._watch.end()
        self._selector.close()
        for rank in self._ranks:
            if rank.pid:  # Its process group also holds what it started since the last look.
                with contextlib.suppress(OSError):
                    os.killpg(rank.pid, signal.SIGKILL)
            rank.close()

    def _attempt(self, seconds: float) -> Attempt:
        if self._cut is None:
            for rank in self._ranks:
                rank.stalled = {}
        evidence = tuple(rank.evidence(number) for number, rank in enumerate(self._ranks))
        return sum_up([rank.report for rank in self._ranks], evidence, seconds, self._cut)


def sum_up(
    reports: Sequence[dict[str, Any]],
    evidence: tuple[RankEvidence, ...],
    seconds: float,
    cut: tuple[str, str] | None = None,
) -> Attempt:
    for report in reports:
        if report.get("status") == "unable":
            return Attempt("unable", report["summary"], seconds)
    failed = [rank for rank in evidence if rank.chain or rank.ended]
    if failed:
        # Take the lowest rank that failed by itself, since their order in time is arbitrary.
        first = min(failed, key=_lost_a_peer)
        if not first.chain:
            summary = f"The process {'was ' * first.ended.startswith('killed')}{first.ended}"
            return Attempt("crashed", summary, seconds, first.rank, evidence)
        error = first.chain[0]
        summary = f"{error.type}: {error.message}".splitlines()[0][:300]
        if first.failing_sets:
            summary += f" (It fails with {'; with '.join(first.failing_sets)}.)"
        return Attempt("raised", summary, seconds, first.rank, evidence)
    if cut:
        first = max(evidence, key=lambda rank: len(rank.stalled[0].frames) if rank.stalled else -1)
        where = [frame for process in first.stalled[:1] for frame in process.frames[-1:]]
        return Attempt(cut[0], ", at ".join([cut[1], *where]), seconds, first.rank, evidence)
    report = reports[0]
    return Attempt(
        report["status"],
        report.get("summary", ""),
        seconds,
        fingerprint=report.get("fingerprint", {}),
    )


def _lost_a_peer(rank: RankEvidence) -> bool:
    return any(_LOST_PEER.search(link.message) for link in rank.chain)


def _signal(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
