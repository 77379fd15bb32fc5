"""Builds, verifies and reuses the virtual environment of a stack."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from packaging.version import Version

from trl_compat.errors import MachineError
from trl_compat.files import locking
from trl_compat.files.cache import Cache, remove
from trl_compat.index import sources
from trl_compat.model.stack import Stack
from trl_compat.stacks import budget, bytecode, without_cuda
from trl_compat.stacks.installed import damaged_files, distributions
from trl_compat.stacks.uv import Uv

_RECEIPT = "complete.json"


class _Receipt(msgspec.Struct):
    """Written last, so that an environment without one is known to be half built."""

    stack: Stack
    #: Files that differ from their wheel's RECORD even right after an install.
    misstated: set[str]


@contextmanager
def environment(
    stack: Stack, uv: Uv, *, cpu_only: bool = False, say: Callable[[str], None] | None = None
) -> Iterator[Path]:
    """The Python of the stack's environment, which no run removes before the block ends.

    With no GPU, `cpu_only` leaves out NVIDIA's large libraries, if torch loads without them. `say`
    is told of a download before it begins.
    """
    with ExitStack() as held:
        python = None
        if (smaller := to_install(stack, uv, cpu_only=cpu_only)) != stack:
            with suppress(without_cuda.DoesNotLoadError):
                python = held.enter_context(_environment(smaller, uv, say, lacks_cuda=True))
        yield python or held.enter_context(_environment(stack, uv, say))


def to_install(stack: Stack, uv: Uv, *, cpu_only: bool) -> Stack:
    return without_cuda.smaller(stack) if cpu_only and uv.without_gpu else stack


@contextmanager
def _environment(
    stack: Stack, uv: Uv, say: Callable[[str], None] | None, *, lacks_cuda: bool = False
) -> Iterator[Path]:
    cache = uv.cache
    # `occupied` closes last, so that a run waiting for space wakes after the eviction.
    with ExitStack() as occupied, ExitStack() as held:
        with cache.writing():
            if cache.max_disk is not None:
                # Linking it anew takes a second or two, and its folders alone take 30 MB.
                held.callback(cache.evict, stack.id)
            folder = cache.folder("environments") / stack.id
            held.enter_context(locking.shared(cache.guard(f"use-{stack.id}")))
            with locking.exclusive(cache.guard(f"build-{stack.id}")):
                if _is_sound(folder, stack):
                    budget.occupy(cache, occupied)
                else:
                    for leftover in (folder, *folder.parent.glob(f"{stack.id}.*")):
                        remove(leftover)
                    with budget.room_for(stack, cache):
                        budget.occupy(cache, occupied)
                        if say and (download := budget.download_for([stack], cache)):
                            say(download)
                        _build(folder, stack, uv, lacks_cuda)
        python = folder / "bin" / "python"
        bytecode.link(python, cache)
        held.callback(bytecode.harvest, python, cache)
        yield python


def is_built(stack: Stack, cache: Cache) -> bool:
    """Whether the environment is there. Its files are checked only when it is entered."""
    return cache.owns("environments") and any(
        _receipt(cache.root / "environments" / one.id, one)
        for one in (stack, without_cuda.smaller(stack))
    )


def _receipt(folder: Path, stack: Stack) -> _Receipt | None:
    try:
        receipt = msgspec.json.decode((folder / _RECEIPT).read_bytes(), type=_Receipt)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    # bin/python is a link, which breaks when the machine's Python is removed.
    starts = (folder / "bin" / "python").exists() and (folder / "pyvenv.cfg").exists()
    return receipt if starts and receipt.stack == stack else None


def _is_sound(folder: Path, stack: Stack) -> bool:
    receipt = _receipt(folder, stack)
    return (
        receipt is not None
        and not _differences(folder, stack)
        and damaged_files(folder).keys() <= receipt.misstated
    )


def _differences(folder: Path, stack: Stack) -> list[str]:
    """The packages on which the environment and the lock disagree."""
    found = {(each.name, each.version) for each in distributions(folder)}
    locked = set(stack.packages.items())
    try:
        spelled = [
            {(name, Version(version)) for name, version in side}
            for side in (found - locked, locked - found)
        ]
    except ValueError:
        return sorted({name for name, _ in found ^ locked})
    # A version from git may count the commits since a tag, which can change under one commit.
    both = {name for name, _ in found} & stack.sources.keys()
    return sorted({name for name, _ in spelled[0] ^ spelled[1]} - both)


def _build(folder: Path, stack: Stack, uv: Uv, lacks_cuda: bool) -> None:
    # The uv of a run that was killed may still be writing, so each build has a folder of its own.
    draft = folder.with_name(f"{stack.id}.{uuid.uuid4().hex[:8]}")
    try:
        _install(draft, stack, uv)
        if damaged := damaged_files(draft):
            # The files are hard links, so uv's cached copy is damaged too.
            uv.run("cache", "clean", *sorted(set(damaged.values())))
            remove(draft)
            _install(draft, stack, uv)
            damaged = damaged_files(draft)
        if differences := _differences(draft, stack):
            raise MachineError(
                f"uv did not install what the lock says for {', '.join(differences)}. "
                "Empty the cache with `trl-compat clean`, and run again."
            )
        _check_sources(draft, stack)
        if lacks_cuda:
            without_cuda.add_empty_libraries(draft, stack, uv.cache)
        (draft / _RECEIPT).write_bytes(msgspec.json.encode(_Receipt(stack, set(damaged))))
        draft.rename(folder)
    finally:
        remove(draft)


def _install(folder: Path, stack: Stack, uv: Uv) -> None:
    uv.run("venv", "--relocatable", "--no-project", "--python", uv.python(stack.python), folder)
    options = ["--python", str(folder / "bin" / "python"), "--link-mode", "hardlink"]
    uv.install(list(uv.requirements(stack).values()), *options, *uv.backend_options)


def _check_sources(folder: Path, stack: Stack) -> None:
    records = {each.name: each.info / "RECORD" for each in distributions(folder)}
    for name, source in stack.sources.items():
        url = sources.location(source)
        # Only a wheel: an archive need not build to the same bytes twice.
        is_wheel = sources.is_download(url) and url.partition("#")[0].endswith(".whl")
        if is_wheel and sources.of_installed(url, records[name].read_text("utf-8")) != source:
            raise MachineError(
                f"The wheel at {url} is not the {name} that the stack was resolved with: it has "
                "changed, or its URL had a query. Run again from the pins."
            )
        if sources.of_local(url) not in (None, source):
            raise MachineError(
                f"The source of {name} changed between resolving and installing. Run again."
            )
