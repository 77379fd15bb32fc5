"""Looks at the files that a job has written."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path

#: safetensors allows no longer header.
_MOST_HEADER = 10**8


def written(root: Path) -> list[str]:
    """Those outside checkpoints, as the job names them."""
    return sorted({_name(file, root) for file in _files(root)})


def with_empty_weights(root: Path) -> list[str]:
    """Under ZeRO-3, a weight that is saved without being gathered has no elements."""
    files = (file for file in _files(root) if file.suffix == ".safetensors")
    return sorted(_name(file, root) for file in files if _has_empty_tensor(file))


def _files(root: Path) -> list[Path]:
    return [
        file
        for file in root.rglob("*")
        if file.is_file()
        and not any(p.startswith(("checkpoint-", ".cache")) for p in file.relative_to(root).parts)
    ]


def _name(file: Path, root: Path) -> str:
    return os.path.relpath(Path("/", file.relative_to(root)))


def _has_empty_tensor(file: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, AttributeError), file.open("rb") as opened:
        header = json.loads(
            opened.read(min(int.from_bytes(opened.read(8), "little"), _MOST_HEADER))
        )
        return any(tensor.get("shape") == [0] for tensor in header.values())
    return False
