"""What each Python under `trl-compat run` does before its own program."""

# pathlib is slow to import.
# ruff: noqa: PTH111, PTH118, PTH119, PTH123

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from typing import Any

from trl_compat.fixes._engine.first_import import FirstImportHook
from trl_compat.fixes._engine.folders import entries
from trl_compat.fixes._engine.layer import LIBRARIES, apply
from trl_compat.fixes._engine.notices import FixWarning

#: The arguments of `apply`, as JSON. Read only if no entry of PYTHONPATH holds them.
OPTIONS = "TRL_COMPAT_FIXES"
#: The prefix of that entry. Launchers pass PYTHONPATH to other nodes, but few other variables.
#: DeepSpeed's launcher does not quote values reliably, so the rest of the name is hexadecimal.
ENTRY = "trl-compat-options-"
#: What a process reports to the watcher of `run`: its role, and that it imported a library.
LAUNCHER, STARTED, USED = "launcher", "started", "used"
#: This path is in `/proc/PID/maps` of a process that has the fixes.
MARK = b"/trl_compat/fixes/_engine/startup.py"

_DEEPSPEED = {"deepspeed", "deepspeed.launcher.runner", "ds"}
_LAUNCHERS = {
    "accelerate",
    "accelerate-launch",
    "accelerate.commands.accelerate_cli",
    "accelerate.commands.launch",
    "deepspeed.launcher.launch",
    "deepspeed.launcher.launcher_helper",
    *_DEEPSPEED,
    "torch.distributed.launch",
    "torch.distributed.run",
    "torchrun",
}


def entry_in(pythonpath: str) -> str:
    """The hexadecimal JSON of the options in such a path, or nothing."""
    # DeepSpeed quotes a path with a space in it, and its runners for MPI and Slurm keep the quotes.
    return pythonpath.partition(ENTRY)[2].partition(os.pathsep)[0].rstrip('"')


def start() -> None:
    entry = entry_in(os.environ.get("PYTHONPATH", ""))
    if not entry and OPTIONS not in os.environ:
        return
    import json

    try:
        options = json.loads(bytes.fromhex(entry) or os.environ[OPTIONS])
        notes, program = options.pop("notes", None), _program()
        if program in _DEEPSPEED:
            _warn_of_deepspeed_env(entry)
            _warn_of_other_nodes()
        # Warnings are printed plainly, since their usual form would point the user to this line.
        with warnings.catch_warnings(record=True) as caught:
            # Launchers are quiet: each node has one, and rank 0 logs once for the whole job.
            try:
                apply(**options, quiet=program in _LAUNCHERS)
            finally:
                if notes:
                    _tell_the_watcher(notes, program, options["own"])
        for one in caught:
            print(one.message, file=sys.stderr)
    except FixWarning as warning:  # Warnings are errors here. The fixes are on all the same.
        print(warning, file=sys.stderr)
    except Exception as error:
        # `site` would print the error and go on, and the job would train without its fixes.
        print(f"trl-compat: {str(error).removeprefix('trl-compat: ')}", file=sys.stderr, flush=True)
        os._exit(2)


def _program() -> str:
    """The name of the script, or of the module after `-m`."""
    program, *arguments = sys.argv or [""]
    # The module is not in `sys.argv` yet. On Python 3.9 it is unknown, so a launcher logs too.
    if program == "-m" and hasattr(sys, "orig_argv"):
        return sys.orig_argv[-len(arguments) - 1].removeprefix("-m")
    return os.path.basename(program)


def _tell_the_watcher(notes: str, program: str, own: Any) -> None:
    def before_a_library() -> None:
        _mark_this_process()
        if program not in _LAUNCHERS:
            _note(notes, USED)

    if program in ("trl-compat", "trl_compat"):  # `fixes`, or another `run` with its own watcher.
        _note(notes, USED)
    _note(notes, LAUNCHER if program in _LAUNCHERS else STARTED)
    gated = (name for one in entries(own).values() if one.is_own for name in one.when.packages)
    FirstImportHook(before_a_library).watch([*LIBRARIES, *gated])


def _note(notes: str, word: str) -> None:
    # The file is not there on another node, or once the command has ended.
    with contextlib.suppress(OSError):
        handle = os.open(notes, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(handle, "w") as file:
            file.write(f"{word}\n")


def _mark_this_process() -> None:
    """Map this file into memory. Like the fixes, a mapping survives a fork but not an exec."""
    with contextlib.suppress(ImportError, OSError), open(__file__, "rb") as this:
        import ctypes
        import mmap

        # Never freed: a Python that is shutting down would be taken for one without the fixes.
        mapping = mmap.mmap(this.fileno(), 0, access=mmap.ACCESS_COPY)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(mapping))


def _warn_of_other_nodes() -> None:
    """DeepSpeed sends them PYTHONPATH. A Python ignores an entry that its machine lacks."""
    words = [part for word in sys.argv for part in word.split("=", 1)]
    named = (after for word, after in zip(words, words[1:]) if word in ("-H", "--hostfile"))
    with contextlib.suppress(OSError), open(next(named, "/job/hostfile"), "rb") as lines:
        nodes = sum(b"slots=" in line.partition(b"#")[0] for line in lines)
        if nodes > 1 and "--no_ssh" not in words:
            package = __file__.rsplit(os.sep, 3)[0]
            print(
                f"trl-compat: each of the {nodes} nodes in the hostfile needs {package} at that "
                "path. One that lacks it trains without the fixes, and does not say so.",
                file=sys.stderr,
            )
            if {"sitecustomize.py", "sitecustomize"}.intersection(os.listdir()):  # noqa: PTH208
                print(
                    "trl-compat: on several nodes DeepSpeed puts this folder first on PYTHONPATH, "
                    "so its sitecustomize keeps the fixes out. Move that to another folder of "
                    "PYTHONPATH, or call fixes.apply() in the script.",
                    file=sys.stderr,
                )


def _warn_of_deepspeed_env(entry: str) -> None:
    """On several nodes, DeepSpeed gives the ranks the last PYTHONPATH in these files, not ours."""
    last = None
    for folder in (os.path.expanduser("~"), "."):
        file = os.path.join(folder, os.environ.get("DS_ENV_FILE", ".deepspeed_env"))
        try:
            with open(file, errors="replace") as lines:
                for number, line in enumerate(lines, 1):
                    if line.partition("=")[0].strip() == "PYTHONPATH":
                        last = f"{file}:{number}", entry_in(line.strip())
        except OSError:
            continue
    if last and last[1] != entry:
        effect = "the options of an earlier run" if last[1] else "no fixes"
        print(
            f"trl-compat: {last[0]} sets PYTHONPATH, so a job on several nodes gets {effect}. "
            "Take PYTHONPATH out of that file, and set it before `trl-compat run`.",
            file=sys.stderr,
        )
