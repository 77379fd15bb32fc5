"""What each Python under `trl-compat run` does before its own program."""

# pathlib is slow to import.
# ruff: noqa: PTH119

from __future__ import annotations

import os
import sys
import warnings

from trl_compat.fixes._layer import apply
from trl_compat.fixes._notices import FixWarning

#: The arguments of `apply`, as JSON.
OPTIONS = "TRL_COMPAT_FIXES"
_LAUNCHERS = {
    "accelerate",
    "accelerate-launch",
    "accelerate.commands.accelerate_cli",
    "accelerate.commands.launch",
    "deepspeed",
    "deepspeed.launcher.launch",
    "torch.distributed.launch",
    "torch.distributed.run",
    "torchrun",
}


def start() -> None:
    if OPTIONS not in os.environ:
        return
    import json

    try:
        # Shown the usual way, they would point the user to this line.
        with warnings.catch_warnings(record=True) as caught:
            apply(**json.loads(os.environ[OPTIONS]), quiet=_is_a_launcher())
        for one in caught:
            print(one.message, file=sys.stderr)
    except FixWarning as warning:  # Warnings are errors here. The fixes are on all the same.
        print(warning, file=sys.stderr)
    except Exception as error:
        # `site` would print the error and go on, and the job would train without its fixes.
        print(f"trl-compat: {str(error).removeprefix('trl-compat: ')}", file=sys.stderr, flush=True)
        os._exit(2)


def _is_a_launcher() -> bool:
    """It leaves the word to rank 0: each node has a launcher, and a job has one rank 0."""
    program, *arguments = sys.argv or [""]
    # The module is not in `sys.argv` yet. Python 3.9 does not tell it, so its launcher speaks.
    if program == "-m" and hasattr(sys, "orig_argv"):
        return sys.orig_argv[-len(arguments) - 1].removeprefix("-m") in _LAUNCHERS
    return os.path.basename(program) in _LAUNCHERS
