"""Runs one case in the foreground: with live output, in the debugger, or from a shell."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from trl_compat.errors import MachineError
from trl_compat.files.cache import Cache
from trl_compat.kit.cases import Case
from trl_compat.kit.needs import Package
from trl_compat.model.evidence import Attempt
from trl_compat.model.stack import Stack
from trl_compat.results.record import Result
from trl_compat.runner import cleanup, machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.executor import Executor
from trl_compat.runner.parent_process import Launch, ParentProcess, import_path_here
from trl_compat.runner.parents import Parents, Shared
from trl_compat.runner.pool import Pool
from trl_compat.runner.vetting import torch_backend
from trl_compat.stacks import cpu_build
from trl_compat.stacks.environment import environment
from trl_compat.stacks.uv import Uv
from trl_compat.worker.conclusion import Conclusion
from trl_compat.worker.process_tree import Limits
from trl_compat.worker.request import NOT_RUN, Request
from trl_compat.worker.supervisor import Rank
from trl_compat.worker.torchrun import launcher

#: The user's variables that the debugger and the shell keep.
_TERMINAL_VARIABLES = ("TERM", "COLORTERM", "COLUMNS", "LINES", "EDITOR", "PAGER")


@dataclass(frozen=True)
class ForegroundRun:
    """The case of one result, ready to run in its installed stack."""

    result: Result
    case_set: CaseSet
    launch: Launch
    cleaner: cleanup.Cleanup
    packages: dict[str, str] | None = None

    @property
    def case(self) -> Case:
        return self.case_set.cases[self.result.case]

    def supervised(
        self, starting: Callable[[Request], None], output: Callable[[int, str], None]
    ) -> Conclusion:
        """Run it as `matrix` does. `output` is called with a rank and each line that it writes."""
        slots = Pool(range(self.launch.ranks))
        known, fixable = self.case_set.known, self.case_set.fixable
        shared = Shared(self.cleaner, slots, Limits(), known, threading.Event(), fixable)
        parents = Parents(shared, self.launch)
        executor = _LiveExecutor(
            shared, parents, self.result.mode, self.result.device, self.packages
        )
        executor.starting, executor.output = starting, output
        with contextlib.closing(parents):
            return executor.conclude(self.case, self.result.variant)

    def debug(self) -> bool:
        """Run it with the debugger, and return whether it failed."""
        code = self._on_the_terminal([str(self._write_run_case()), "--pdb"], {})
        if code == NOT_RUN:
            raise MachineError("The case did not run. The output above says why.")
        return code != 0

    def shell(self) -> int:
        """Open the user's shell in the stack, and return its exit code."""
        commands, stack = self._write_run_case().parent, self.launch.python.parent
        variables = {
            "PATH": os.pathsep.join([str(commands), str(stack), *os.get_exec_path()]),
            "VIRTUAL_ENV": str(stack.parent),
            "PS1": f"({self.case.id}) $ ",
        }
        # In the scratch HOME, and read after the system's own, which may set a PATH and a prompt.
        exports = "".join(
            f"export {name}={shlex.quote(text)}\n" for name, text in variables.items()
        )
        for name in (".bashrc", ".zshrc"):
            (self.cleaner.scratch / name).write_text(exports, encoding="utf-8")
        return self._on_the_terminal([os.environ.get("SHELL") or "/bin/sh"], variables)

    def _write_run_case(self) -> Path:
        """Write the `run-case` command. It runs the case's original file, so edits take effect."""
        result, file = self.result, self.case.file.resolve()
        attempt = {"case": result.case, "variant": result.variant, "device": result.device}
        attempt["mode"] = result.mode
        own = [str(folder.resolve()) for folder in self.case_set.fix_folders]
        root = self.case_set.folder_of[result.case].resolve()
        request = {"attempt": {**attempt, "fixes": own}, "root": str(root), "file": str(file)}
        command = launcher(self.launch.python, self.launch.ranks)
        command += ["-m", "trl_compat.worker.foreground", json.dumps(request)]
        script = self.cleaner.scratch / "bin" / "run-case"
        script.parent.mkdir()
        lines = [
            "#!/bin/sh",
            f'folder=$(mktemp -d) && cd "$folder" || exit {NOT_RUN}',
            'export TRL_COMPAT_FOLDER="$folder"',
            f'exec {shlex.join(command)} "$@"\n',
        ]
        script.write_text("\n".join(lines), encoding="utf-8")
        script.chmod(0o700)
        return script

    def _on_the_terminal(self, command: Sequence[str], more: Mapping[str, str]) -> int:
        variables = {
            **{name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ},
            **self.launch.environment(self.cleaner.scratch, self.cleaner.mark),
            **more,
        }
        # Ctrl-C is meant for the command. Unlike SIG_IGN, a handler is not passed on to it.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            return subprocess.call(command, env=variables)
        except OSError as error:
            raise MachineError(f"Cannot start {command[0]}: {error.strerror}.") from None
        finally:
            signal.signal(signal.SIGINT, before)


@contextlib.contextmanager
def prepared(
    result: Result, stack: Stack, case_set: CaseSet, cache: Cache, *, present: bool
) -> Iterator[ForegroundRun]:
    """Install the stack, unless it is `present` in this interpreter. Ends its processes on exit."""
    gpus, needed = list(machine.find_gpus()), result.ranks * (result.device == "cuda")
    if needed and not gpus:
        raise MachineError("This result needs a GPU, and there is none.")
    if len(gpus) < needed:
        needed = 1  # The ranks share it, as under `--share-gpu`.
    case, variables = case_set.cases[result.case], {"CUDA_VISIBLE_DEVICES": ",".join(gpus[:needed])}
    wanted = {need.name for need in case.needs if isinstance(need, Package)}
    packages = sorted(wanted & stack.packages.keys())
    with contextlib.ExitStack() as held:
        with cache.writing():
            cleaner = held.enter_context(contextlib.closing(cleanup.Cleanup()))
            if present:
                python, variables = Path(sys.executable), variables | import_path_here()
            else:
                marked = {cleanup.VARIABLE: cleaner.mark}
                uv = _uv_for(stack, cache, marked)
                python = held.enter_context(environment(stack, uv, cpu_only=not case_set.own))
            kit = case_set.copy_for_stacks(held.enter_context(cache.using("kits")))
        launch = Launch(python, kit, result.ranks, True, [case.trainer], packages, variables)
        try:
            yield ForegroundRun(result, case_set, launch, cleaner, stack.packages)
        except BrokenPipeError:  # The reader closed the output, as `head` does.
            raise
        except OSError as error:
            raise MachineError(f"The machine got in the way: {error}.") from error


def _uv_for(stack: Stack, cache: Cache, marked: Mapping[str, str]) -> Uv:
    """A build such as `+cpu` comes from the user's index if that has it, or else from PyTorch's."""
    plain, backend = Uv(cache, environment=marked), torch_backend(stack)
    torch = f"torch=={stack.packages.get('torch')}"
    if not backend or cpu_build.is_offered([torch], stack.python, plain):
        return plain
    return Uv(cache, torch_backend=backend, environment=marked)


class _LiveExecutor(Executor):
    """An executor that also reports each line of output as it is written."""

    starting: Callable[[Request], None]
    output: Callable[[int, str], None]

    def supervise(self, worker: ParentProcess, request: Request) -> Attempt:
        tee = _Tee(worker, self)
        try:
            return super().supervise(cast(ParentProcess, tee), request)
        finally:
            for thread in tee.threads:
                thread.join(2)  # Longer only if an orphaned process holds the pipe.


class _Tee:
    """Wraps a parent process, and copies each rank's log to the executor's `output`."""

    def __init__(self, worker: ParentProcess, executor: _LiveExecutor) -> None:
        self._worker, self._executor = worker, executor
        self.threads: list[threading.Thread] = []

    def start(self, request: Request) -> list[Rank]:
        self._executor.starting(request)
        ranks = self._worker.start(request)
        for number, rank in enumerate(ranks):
            source, (rank.log_pipe, sink) = rank.log_pipe, os.pipe()
            pipes = (number, source, sink)
            self.threads.append(threading.Thread(target=self._copy, args=pipes, daemon=True))
            self.threads[-1].start()
        return ranks

    def _copy(self, number: int, source: int, sink: int) -> None:
        # Read as text, where the carriage return of a progress bar ends a line too.
        with os.fdopen(source, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with contextlib.suppress(BrokenPipeError):
                    os.write(sink, line.encode())
                with contextlib.suppress(BrokenPipeError):
                    self._executor.output(number, line.rstrip())
        os.close(sink)
