"""Runs a job in a stack with the rehearsal's changes, and collects what it showed."""

from __future__ import annotations

import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trl_compat.jobs import events, saved, startup
from trl_compat.jobs.command import Job
from trl_compat.jobs.record import Crash, Rehearsal
from trl_compat.jobs.secrets import hide
from trl_compat.model.modes import MODES
from trl_compat.rehearsal import session
from trl_compat.runner.cleanup import Cleanup
from trl_compat.runner.user_process import Ending, run_watched
from trl_compat.worker.process_tree import Limits
from trl_compat.worker.supervisor import readable

_VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "",
    "ACCELERATE_USE_CPU": "true",
    # Under gloo accelerate would call it `cpu:0`, which `torch.load` does not know.
    "ACCELERATE_TORCH_DEVICE": "cpu",
    # With one thread, a process can be forked to resume.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "NEPTUNE_MODE": "debug",
    "COMET_MODE": "OFFLINE",
    "COMET_START_ONLINE": "0",
    "CLEARML_OFFLINE_MODE": "1",
}
#: Of each split. The second number is for a job that fails as if it had too few.
_ROWS, _MORE_ROWS = 256, 20_000
#: Errors that too few rows usually cause, and all that they may cause.
_USUAL_OF_FEW_ROWS = ("IndexError", "StopIteration")
_OF_FEW_ROWS = (*_USUAL_OF_FEW_ROWS, "ValueError", "KeyError", "ZeroDivisionError")
#: Errors that the real job would not meet, or that say nothing of the stack.
_OF_THE_REHEARSAL = {
    "NVIDIA driver|No CUDA GPUs|not compiled with CUDA": "It needs a real GPU.",
    "^IndexError.*nn/modules/container.py": "It names a layer that the shrunken model lacks.",
    "^OSError: We couldn't connect to|^ConnectionError": "The Hub gave it no answer.",
    "error: cannot start ": "Its program is not there. Correct it, or --include its package.",
}
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
#: Each gets a temporary folder.
_FOLDERS = "TMPDIR HF_DATASETS_CACHE HF_MODULES_CACHE MLFLOW_TRACKING_URI TORCHINDUCTOR_CACHE_DIR"


@dataclass(frozen=True)
class Rehearser:
    cleaner: Cleanup
    stop: threading.Event
    limits: Limits
    #: Start a job that has no launcher of its own as two ranks.
    distributed: bool = False
    variant: str = "stock"
    #: Folders of the team's own fixes.
    fixes: Sequence[Path] = ()
    #: Those that the user chose.
    modes: Sequence[str] = ()
    #: Features that are turned off, each with the reason.
    without: Mapping[str, str] = field(default_factory=dict)
    #: Packages, or a launcher: those that the job has been given, and all that it may ask for.
    added: frozenset[str] = frozenset()
    can_add: frozenset[str] = frozenset()
    #: Whether a job of several ranks is started again, to resume.
    resumes: bool = True

    @property
    def mode(self) -> str:
        """The sharded mode that a job must run in, if the user chose just that one."""
        return self.modes[0] if len(self.modes) == 1 and MODES[self.modes[0]].engine else ""

    def rehearse(
        self, job: Job, python: Path, packages: Mapping[str, str], old: Rehearsal | None = None
    ) -> Rehearsal:
        """With `old`, the job also resumes from that rehearsal's checkpoint."""
        started = time.monotonic()
        rows = old.rows_loaded if old and old.rows_loaded else _ROWS
        found = self._rehearse(job, python, Rehearsal(dict(packages), rows_loaded=rows), old)
        # The job's own code may need more rows, as when a filter matches none of the first.
        if not old and not found.needs and _may_lack_rows(found, _OF_FEW_ROWS):
            found = self._rehearse(
                job, python, Rehearsal(dict(packages), rows_loaded=_MORE_ROWS), old
            )
            if _may_lack_rows(found, _USUAL_OF_FEW_ROWS):
                error = found.crashes["run"].error
                found.unable = f"It seems to need over {_MORE_ROWS:,} rows of its data. {error}"
        found.seconds, found.added = time.monotonic() - started, sorted(self.added)
        if session.LAUNCHER in self.added and found.trainings and found.trainings[0].ranks > 1:
            found.not_tested.append("One process. Its engine needs a launcher, so torchrun ran it.")
        if others := [MODES[m].label for m in self.modes if MODES[m].engine and m != found.mode]:
            found.not_tested.append(f"{' and '.join(others)}. A job is rehearsed in one mode.")
        return found

    def _rehearse(
        self, job: Job, python: Path, found: Rehearsal, old: Rehearsal | None
    ) -> Rehearsal:
        earlier = old.trainings[0].checkpoint if old and old.trainings else ""
        resume = {"old": earlier} if earlier else {}
        request = {"rows": found.rows_loaded, "resume": resume, "only_resume": False}
        folder, ending = self._run(job, python, request)
        seen = events.read(folder / session.EVENTS)
        events.add(found, seen)
        found.memory, found.files = ending.memory, saved.written(folder / session.WRITTEN)
        found.saved_empty = saved.with_empty_weights(folder / session.WRITTEN)
        crash = events.crash_of(seen, _log(folder), failed=bool(ending.code))
        if ending.code or crash:
            found.crashes["run"] = crash if crash and not ending.limit else _ended(ending, folder)
        imported = _NO_MODULE.match(crash.error) if crash else None
        if imported and imported[1] in self.can_add - self.added:
            found.needs.append(imported[1])
        found.unable = found.unable or self._obstacle(found, ending, folder)

        first = next(iter(found.trainings), None) if self.resumes else None
        if first and first.checkpoint and not found.unable and "run" not in found.crashes:
            for whose, checkpoint in {"own": first.checkpoint, **resume}.items():
                step = f"resume-{whose}"
                if whose not in found.resumed and step not in found.crashes:
                    request |= {"resume": {whose: checkpoint}, "only_resume": True}
                    folder, ending = self._run(job, python, request)
                    seen = events.read(folder / session.EVENTS)
                    events.add(found, seen)
                    if whose not in found.resumed:
                        crash = events.crash_of(seen, "", failed=True) or _ended(ending, folder)
                        found.crashes.setdefault(step, crash)
        return found

    def _obstacle(self, found: Rehearsal, ending: Ending, folder: Path) -> str:
        if ending.limit and not ending.stalled:
            return f"{ending.limit}. Rows, and the vocabulary, have their real size."
        if crash := found.crashes.get("run"):
            frames = " ".join(crash.chain[-1].frames[-1:]) if crash.chain else ""
            for pattern, why in _OF_THE_REHEARSAL.items():
                if re.search(pattern, f"{crash.error} {frames}"):
                    return f"{why} {f'At {crash.where}: ' if crash.where else ''}{crash.error}"
        if not found.trainings:
            lacking = "It ended without training through transformers' Trainer or one of trl's."
            return "" if "run" in found.crashes else lacking
        first = found.trainings[0]
        if not Path(first.environment).is_relative_to(folder):
            return (
                f"It trained in {first.environment}, and not in the stack. "
                "Let the job take `python` from PATH, and activate no environment."
            )
        if self.distributed and first.ranks == 1:
            mode = self.mode or "ddp"
            return f"It trained in one process. For {mode}, start it with torchrun or accelerate."
        if self.mode and (cause := found.without.get(MODES[self.mode].engine)):
            return f"It did not run in {self.mode} mode. {cause}"
        if self.mode and first.mode != self.mode:
            ran = first.sharding.engine if first.sharding else MODES[first.mode].label
            return (
                f"The mode is {self.mode}, but the job sets itself up for {ran}. "
                f"Change its config, or give --mode {first.mode}."
            )
        return ""

    def _run(self, job: Job, python: Path, options: Mapping[str, object]) -> tuple[Path, Ending]:
        folder = Path(tempfile.mkdtemp(dir=self.cleaner.scratch))
        distributed = self.distributed or session.LAUNCHER in self.added
        request = {
            "variant": self.variant,
            "fixes": [str(one.absolute()) for one in self.fixes],
            "project": str(Path.cwd()),
            "distributed": distributed,
            "mode": self.mode,
            "without": dict(self.without),
            "can_add": sorted(self.can_add - self.added),
            **options,
        }
        (folder / session.REQUEST).write_text(json.dumps(request), encoding="utf-8")
        (folder / session.EVENTS).touch()
        (folder / "tmp").mkdir()
        variables = {
            **dict(job.variables),
            **_VARIABLES,
            **dict.fromkeys(_FOLDERS.split(), str(folder / "tmp")),
            session.VARIABLE: str(folder),
        }
        python, start = startup.prepare(folder, python)
        ending = run_watched(
            job.words_for(python, distributed=distributed),
            python=python,
            first_on_path=start,
            variables=variables,
            log=folder / "log",
            limits=self.limits,
            cleaner=self.cleaner,
            stop=self.stop,
        )
        return folder, ending


def _may_lack_rows(found: Rehearsal, errors: tuple[str, ...]) -> bool:
    cut = any(line.startswith(session.CUT) for line in found.not_tested)
    crash = found.crashes.get("run")
    return cut and not found.unable and crash is not None and crash.error.startswith(errors)


def _tail(folder: Path, size: int) -> bytes:
    with (folder / "log").open("rb") as log:
        log.seek(max(0, os.fstat(log.fileno()).st_size - size))
        return log.read()


def _log(folder: Path) -> str:
    return hide(readable(_tail(folder, 16_384)))


def _ended(ending: Ending, folder: Path) -> Crash:
    """Without an exception. A parser of arguments, for one, prints its error and exits."""
    log = _log(folder)
    # A launcher's own report follows the error, and may push it out of `log`.
    lines = _tail(folder, 2**17).splitlines()
    errors = [hide(readable(line)) for line in lines if re.search(rb"^\S+: error: ", line)]
    errors += [line for line in log.splitlines() if re.search(r"\berror: |not found", line)]
    if errors and not ending.limit:
        return Crash(f"{ending}. {errors[-1][:400]}")
    return Crash(f"{ending}.", log=log, hangs=ending.stalled)
