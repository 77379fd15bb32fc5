"""Starts the ranks of a case: by torchrun, or as forks that are given torchrun's variables."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trl_compat.model.modes import TORCHRUN_VARIABLES

#: Port 0 lets the system choose, so runs cannot collide. The ranks meet in a file, not there.
_ADDRESS, _PORT = "127.0.0.1", "0"


def launcher(python: Path, ranks: int) -> list[str]:
    """What goes before `-m MODULE`: the stack's Python, or its torchrun."""
    if ranks == 1:
        return [str(python)]
    options = [f"--nproc_per_node={ranks}", f"--master_addr={_ADDRESS}", f"--master_port={_PORT}"]
    return [str(python), "-m", "torch.distributed.run", *options, "--max_restarts=0"]


def become_rank(rank: int, ranks: int) -> None:
    """Make a fork what the `launcher` would have started as that rank."""
    os.environ.update(
        {f"{scope}RANK": str(rank) for scope in ("", "LOCAL_", "ROLE_")},
        **{f"{scope}WORLD_SIZE": str(ranks) for scope in ("", "LOCAL_", "ROLE_")},
        GROUP_RANK="0",
        GROUP_WORLD_SIZE="1",
        ROLE_NAME="default",
        MASTER_ADDR=_ADDRESS,
        MASTER_PORT=_PORT,
        TORCHELASTIC_RESTART_COUNT="0",
        TORCHELASTIC_MAX_RESTARTS="0",
        TORCHELASTIC_RUN_ID="none",
        TORCHELASTIC_USE_AGENT_STORE="True",
    )
    # Separate processes draw different numbers until they are seeded. Python sees to `random`.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


@contextlib.contextmanager
def noting_reads() -> Iterator[set[str]]:
    """Gives those of torchrun's variables that are read during the block."""
    kind: Any = type(os.environ)
    read: set[str] = set()
    look_up = kind.__getitem__

    def noting(variables: Any, name: str) -> Any:
        if isinstance(name, str) and name.startswith(TORCHRUN_VARIABLES):
            read.add(name)
        return look_up(variables, name)

    kind.__getitem__ = noting
    try:
        yield read
    finally:
        kind.__getitem__ = look_up
