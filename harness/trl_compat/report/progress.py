"""Live progress: a bar on a terminal, and one line an event in a log."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from trl_compat.report.text import one_line
from trl_compat.results.record import Result, StackInfo

#: Seconds between lines in a log while a long stack runs.
_HEARTBEAT = 30.0


class Progress:
    def __init__(self, console: Console) -> None:
        self.total = 0
        self._console = console
        self._done = 0
        self._stages: dict[str, str] = {}
        self._started = self._last_line = time.monotonic()
        self._lock = threading.Lock()
        self._live = Live(console=console, get_renderable=self._view, transient=True)

    def __enter__(self) -> Progress:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def stage(self, stack: StackInfo, stage: str) -> None:
        with self._lock:
            self._stages[stack.plan.id] = f"{stage:<10} {_label(stack)}"
        if stage in ("installing", "running") and not self._console.is_terminal:
            self._line(f"{_label(stack)}: {stage}")

    def note(self, stack: StackInfo, text: str) -> None:
        self._line(f"{_label(stack)}: {one_line(text)}")

    def finished(self, result: Result) -> None:
        with self._lock:
            self._done += 1
        if not self._console.is_terminal and time.monotonic() - self._last_line > _HEARTBEAT:
            self._line(f"{result.case} ({result.mode}, {result.variant}): {result.outcome}")

    def stack_done(self, stack: StackInfo, results: Sequence[Result]) -> None:
        with self._lock:
            self._stages.pop(stack.plan.id, None)
        counts = Counter(result.outcome for result in results).most_common()
        self._line(f"{_label(stack)}: {', '.join(f'{n} {outcome}' for outcome, n in counts)}")

    def _status(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes}:{seconds:02} {self._done}/{self.total}]"

    def _line(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(Text(f"{self._status()} {text}"), soft_wrap=True)

    def _view(self) -> RenderableType:
        with self._lock:
            stages = [Text(line, no_wrap=True) for line in self._stages.values()]
        return Group(
            *stages, ProgressBar(self.total or 1, self._done, 60), Text(f" {self._status()}")
        )


def _label(stack: StackInfo) -> str:
    return one_line(stack.plan.label, 100)
