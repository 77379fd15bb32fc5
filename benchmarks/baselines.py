"""The two baselines: the same attempts, run with stock tools.

plain: one pytest process for each attempt, under a torchrun of its own in ddp mode.
tuned: in single mode, pytest-xdist with pytest-forked after one import for each worker.

Both are handed exactly the attempts that the outcomes need, and as many processes at once as the
runner has. Neither can tell a hang from work, so an attempt that may hang gets a time limit.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from trl_compat.kit.cases import Case
from trl_compat.model import stacktrace
from trl_compat.model.evidence import Attempt
from trl_compat.runner import cleanup, machine
from trl_compat.runner.pool import Pool
from trl_compat.worker import variables
from trl_compat.worker.child import Report
from trl_compat.worker.supervisor import Rank, sum_up
from trl_compat.worker.torchrun import launcher


@dataclass(frozen=True)
class Wanted:
    python: Path
    case: Case
    ranks: int
    variant: str
    control: bool


class Baseline:
    def __init__(self, kit: Path, tools: Path, hang_limit: float | None, *, tuned: bool) -> None:
        self._kit, self._tools, self._hang_limit, self._tuned = kit, tools, hang_limit, tuned
        self._slots = Pool(range(machine.default_jobs()))
        self.attempts: dict[Wanted, Attempt] = {}
        #: Processor seconds spent inside the cases themselves.
        self.case_cpu = 0.0

    def run(self, wanted: Sequence[Wanted]) -> float:
        """Seconds for all of them."""
        pooled = [w for w in wanted if self._tuned and w.ranks == 1 and self._hang_limit is None]
        batches = [[w for w in pooled if w.python == p] for p in {w.python for w in pooled}]
        batches += [[w] for w in wanted if w not in pooled]
        began = time.monotonic()
        with contextlib.closing(cleanup.Cleanup()) as cleaner, ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda batch: self._batch(batch, cleaner), batches))
            return time.monotonic() - began

    def _batch(self, batch: list[Wanted], cleaner: cleanup.Cleanup) -> None:
        first, folder = batch[0], Path(tempfile.mkdtemp(prefix="", dir=cleaner.scratch))
        root = self._kit / "repros"
        files = {
            str(next(root.rglob(f"{w.case.file.parent.name}/{w.case.file.name}"))) for w in batch
        }
        command = [*launcher(first.python, first.ranks), "-m", "pytest", "-qs", "--tb=no"]
        command += ["-c", os.devnull, "--rootdir", str(root), "--import-mode=importlib"]
        command += [
            "-p",
            "no:cacheprovider",
            "-p",
            "trl_compat.worker.plugin",
            "-p",
            "baseline_plugin",
        ]
        processes = first.ranks
        if len(batch) > 1:
            processes = machine.cores()
            command += ["-p", "xdist.plugin", "-p", "pytest_forked", f"-n{processes}", "--forked"]
        request = {
            "attempts": [(w.case.id, w.variant, w.control) for w in batch],
            "folder": str(folder),
            "preload": sorted({w.case.trainer for w in batch}) if self._tuned else None,
        }
        mark = f"{cleaner.mark}-{folder.name}."
        environment = variables.for_cases(os.environ, folder) | {
            "BENCH": json.dumps(request),
            "CUDA_VISIBLE_DEVICES": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": os.pathsep.join(map(str, [self._kit, self._tools])),
            cleanup.VARIABLE: mark,
        }
        quiet = subprocess.DEVNULL
        with self._slots.take(processes):
            process = subprocess.Popen(
                [*command, *sorted(files)], env=environment, cwd=folder, stdout=quiet, stderr=quiet
            )
            self._await(process, batch, folder)
            cleanup.end_marked(mark)
            process.wait()
        for wanted in batch:
            if wanted not in self.attempts:
                self.attempts[wanted] = self._read(wanted, _folder_of(wanted, folder))

    def _await(self, process: subprocess.Popen[bytes], batch: list[Wanted], folder: Path) -> None:
        """Until every rank has reported: the baselines are spared Python's slow exit."""
        own = _folder_of(batch[0], folder)
        reports = [_folder_of(w, folder) / f"report-{n}" for w in batch for n in range(w.ranks)]
        while process.poll() is None:
            if all(report.exists() for report in reports):
                time.sleep(0.05)
                return
            started = own / "started-0"
            if (
                self._hang_limit
                and started.exists()
                and time.time() - started.stat().st_mtime > self._hang_limit
            ):
                root = psutil.Process(process.pid)
                tree = [root, *root.children(recursive=True)]
                stacks = {member.pid: stacktrace.capture(member.pid, own) for member in tree}
                rank = Rank(-1, -1, stalled={pid: s for pid, s in stacks.items() if s})
                self.attempts[batch[0]] = sum_up(
                    [{}], (rank.evidence(0),), 0, ("hung", "Time is up")
                )
                return
            time.sleep(0.1)

    def _read(self, wanted: Wanted, folder: Path) -> Attempt:
        files = [folder / f"report-{rank}" for rank in range(wanted.ranks)]
        reports: list[Report] = [
            json.loads(file.read_text()) if file.exists() else {} for file in files
        ]
        self.case_cpu += sum(report.get("cpu", 0) for report in reports)
        ended = "" if any(reports) else "gone without a report"
        ranks = [Rank(-1, -1, report=report, ended=ended) for report in reports]
        return sum_up(reports, tuple(rank.evidence(n) for n, rank in enumerate(ranks)), 0)


def _folder_of(wanted: Wanted, folder: Path) -> Path:
    return folder / f"{wanted.case.id}.{wanted.variant}.{wanted.control}"
