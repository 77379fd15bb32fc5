"""Installs torch without NVIDIA's large libraries, for a machine that has no GPU.

They are most of a stack's size. A run on a CPU calls none of them, but torch links to them and does
not load if one is missing. So each is replaced by an empty library, and torch itself is untouched.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trl_compat.files.cache import Cache, remove
from trl_compat.model.stack import Stack
from trl_compat.stacks.empty_library import library

#: Set it to install torch as a machine with a GPU would.
VARIABLE = "TRL_COMPAT_KEEP_CUDA"
#: How the names of these packages, of their files and of their functions begin. CUDA's runtime and
#: its profiler stay, since torch calls them while it loads.
_STEMS = "cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvjitlink|nvrtc|nvshmem"
_PACKAGE = re.compile(rf"nvidia-(cuda-)?({_STEMS})")
_FILE = re.compile(rf"lib({_STEMS})", re.IGNORECASE)
_FUNCTION = re.compile(rf"(__)?({_STEMS})", re.IGNORECASE)
#: Holds all the functions. The loader would demand versions of any that the named files held.
_ALL_FUNCTIONS = "libtrl_compat_no_cuda.so"
_LOAD = "import ctypes, sys; [ctypes.CDLL(file) for file in sys.argv[1:]]"


class DoesNotLoadError(Exception):
    """This torch needs more of NVIDIA's libraries than their names."""


def is_wanted() -> bool:
    return not (shutil.which("nvidia-smi") or os.environ.get(VARIABLE))


def is_left_out(package: str) -> bool:
    return _PACKAGE.match(package) is not None


def smaller(stack: Stack) -> Stack:
    """The stack without those packages, or the stack itself where it needs them all."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or "torch" in stack.sources:
        return stack
    kept = {n: v for n, v in stack.packages.items() if n in stack.sources or not is_left_out(n)}
    return Stack(stack.python, kept, stack.sources)


def add_empty_libraries(environment: Path, stack: Stack, cache: Cache) -> None:
    """Put them beside torch's own, where it looks too. They are made once for each torch."""
    for beside in environment.glob("lib/*/site-packages/torch/lib"):
        with cache.using("bytecode") as store:
            kept = store / f"python{stack.python}" / f"no-cuda-{stack.packages['torch']}"
            if kept.is_dir():
                shutil.copytree(kept, beside, dirs_exist_ok=True)
                continue
            draft = kept.with_name(uuid.uuid4().hex)
            try:
                _write(draft, beside)
                shutil.copytree(draft, beside, dirs_exist_ok=True)
                _check(environment / "bin" / "python", beside)
                with suppress(OSError):  # Another run got there first.
                    draft.rename(kept)
            finally:
                remove(draft)


def _write(folder: Path, of_torch: Path) -> None:
    wanted = {name for file in of_torch.glob("lib*.so") for name in _wanted_by(file)}
    folder.mkdir(parents=True)
    (folder / _ALL_FUNCTIONS).write_bytes(library(sorted(filter(_FUNCTION.match, wanted))))
    for name in filter(_FILE.match, wanted):
        if not (of_torch / name).exists():
            (folder / name).write_bytes(library(needs=_ALL_FUNCTIONS))


def _wanted_by(file: Path) -> Iterator[str]:
    """The libraries that a library links to, and the functions that it takes from them."""
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with file.open("rb") as stream:
        elf = ELFFile(stream)
        dynamic, symbols, names = map(elf.get_section_by_name, (".dynamic", ".dynsym", ".dynstr"))
        if not (isinstance(dynamic, DynamicSection) and symbols and names):
            return
        text = names.data()
        starts = [tag["d_val"] for tag in dynamic.iter_tags("DT_NEEDED")]
        # The library's own parser takes seconds over torch's 100,000 symbols.
        entries = struct.iter_unpack("<I2xH16x", symbols.data())
        starts += [start for start, section in entries if not section]
    for start in starts:
        yield text[start : text.index(0, start)].decode()


def _check(python: Path, of_torch: Path) -> None:
    files = [of_torch / f"{name}.so" for name in ("libtorch_global_deps", "libtorch_python")]
    command = [str(python), "-I", "-c", _LOAD, *map(str, files)]
    if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        raise DoesNotLoadError
