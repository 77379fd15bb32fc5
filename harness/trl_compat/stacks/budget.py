"""Checks the free disk space before an install, and keeps the cache within `--max-disk`."""

from __future__ import annotations

import shutil
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trl_compat.errors import MachineError
from trl_compat.files import locking
from trl_compat.files.cache import Cache, format_size, remove, write_atomically
from trl_compat.model.stack import Stack
from trl_compat.stacks.installed import distributions

_MB = 1_000_000
#: Unpacked sizes by the start of a pin. The first match counts. The total is an overestimate.
SIZES = {
    "torch==": 1800 * _MB,
    "triton==": 600 * _MB,
    "nvidia-cudnn": 1200 * _MB,
    "nvidia-cublas": 750 * _MB,
    "nvidia-cuda": 60 * _MB,
    "nvidia-curand": 140 * _MB,
    "nvidia-nv": 60 * _MB,
    "nvidia-": 280 * _MB,
    "pyarrow==": 150 * _MB,
    "": 8 * _MB,
}
#: The share of that size which a wheel takes, since it is compressed.
_PACKED = 0.5
#: An environment's own folders, and the bytecode that its workers will write.
ENVIRONMENT_SIZE = 120 * _MB
#: Kept free for what is not estimated: index pages, results, and the bytecode of running stacks.
HEADROOM = 300 * _MB
#: Seconds to wait for the environments in use, when their files must be evicted.
WAIT_LIMIT = 3600.0

_measured: weakref.WeakSet[Cache] = weakref.WeakSet()
_occupants: list[tuple[Path, int]] = []


@contextmanager
def room_for(stack: Stack, cache: Cache) -> Iterator[None]:
    """Make room for a stack that is installed during the block."""
    if cache.max_disk is None:
        with ExitStack() as turn:
            # Two installs at once would each unpack, and keep, their own copy of a new wheel.
            if _not_downloaded(stack, cache):
                turn.enter_context(locking.exclusive(cache.guard("installing")))
            _check_disk(_estimate(stack, _not_downloaded(stack, cache)), cache)
            yield
        return
    # One install at a time, so that two never count on the same room.
    with locking.exclusive(cache.guard("installing")):
        size = _make_room(stack, cache, cache.max_disk)
        missing = _not_downloaded(stack, cache)
        _check_disk(_estimate(stack, missing), cache)
        _record_size(cache, size + _estimate(stack, missing))
        yield
        built = distributions(cache.folder("environments") / stack.id)
        # Sizes in RECORD leave out the last block of each file.
        size += ENVIRONMENT_SIZE + sum(
            (length or 0) + 4096
            for distribution in built
            if distribution.name in missing
            for length in distribution.files().values()
        )
        _record_size(cache, size)
        if size > cache.max_disk and (size := _measure(cache)) > cache.max_disk:
            # The estimate was too low. Do not leave the cache above its budget.
            remove(cache.folder("environments") / stack.id)
            cache.empty("downloads")
            _measure(cache)
            raise _too_small(size + HEADROOM, cache.max_disk)


def download_for(stacks: Iterable[Stack], cache: Cache) -> str:
    """A sentence on what installing these stacks will download. Empty if nothing."""
    pins = {pin for stack in stacks for pin in _pins(stack, _not_downloaded(stack, cache))}
    if not pins:
        return ""
    size = sum(map(_size_of, pins))
    return (
        f"To download: {len(pins)} package{'s' * (len(pins) > 1)}, about "
        f"{format_size(int(size * _PACKED))}, and {format_size(size)} unpacked in {cache.root}."
    )


def occupy(cache: Cache, held: ExitStack) -> None:
    """Count the caller as using an environment, until `held` closes."""
    held.enter_context(locking.shared(cache.guard("occupied")))
    _occupants.append(occupant := (cache.root, threading.get_ident()))
    held.callback(_occupants.remove, occupant)


def _make_room(stack: Stack, cache: Cache, budget: int) -> int:
    """Evict, the cheapest first, until the stack fits. Returns a bound on the cache's size."""

    def fits(size: int) -> bool:
        return size + _estimate(stack, _not_downloaded(stack, cache)) + HEADROOM <= budget

    # Walking the cache takes seconds, so a recorded upper bound is used while the stack fits.
    with suppress(OSError, ValueError):
        if cache in _measured and fits(size := int(cache.guard("size").read_text())):
            return size
    if fits(size := _measure(cache)):
        return size
    cache.empty("environments")
    usage = cache.usage()
    if fits(size := sum(usage.values())):
        return size
    alone = _estimate(stack, set(stack.packages)) + HEADROOM
    alone += usage["locks"] + usage["kits"] + usage["results"]
    if alone > budget:
        raise _too_small(alone, budget)
    # An environment keeps its files alive through hard links, so emptying the downloads frees
    # nothing until it is released. A thread that waited for its own would wait for ever.
    wait = 0 if (cache.root, threading.get_ident()) in _occupants else WAIT_LIMIT
    # An environment that is being entered just now survives a round, so there are a few.
    for _ in range(3):
        with locking.if_idle(cache.guard("occupied"), wait=wait) as idle:
            if not idle:
                break
            for part in ("environments", "downloads", "bytecode"):
                cache.empty(part, wait=wait)
        if fits(size := _measure(cache)):
            return size
    raise MachineError(
        f"Environments in use fill {format_size(size)} of the {format_size(budget)} that "
        "--max-disk allows. Raise it, or wait for the other runs to end."
    )


def _measure(cache: Cache) -> int:
    size = sum(cache.usage().values())
    _record_size(cache, size)
    _measured.add(cache)
    return size


def _record_size(cache: Cache, size: int) -> None:
    write_atomically(cache.guard("size"), str(size).encode())


def _not_downloaded(stack: Stack, cache: Cache) -> set[str]:
    """The packages that uv has yet to unpack. All of them, if its cache layout changes."""
    downloads = cache.folder("downloads")
    indexes = [*downloads.glob("wheels-v*/pypi"), *downloads.glob("wheels-v*/index/*")]
    sources = [*downloads.glob("sdists-v*/pypi"), *downloads.glob("sdists-v*/index/*")]
    return {
        name
        for name, version in stack.packages.items()
        if not any(
            wheel.is_dir() for index in indexes for wheel in (index / name).glob(f"{version}-*")
        )
        and not any((index / name / version).is_dir() for index in sources)
    }


def _estimate(stack: Stack, missing: set[str]) -> int:
    return ENVIRONMENT_SIZE + sum(map(_size_of, _pins(stack, missing)))


def _pins(stack: Stack, names: set[str]) -> list[str]:
    return [f"{name}=={stack.packages[name]}" for name in names]


def _size_of(pin: str) -> int:
    size = next(size for start, size in SIZES.items() if pin.startswith(start))
    return size // 2 if pin.endswith("+cpu") else size  # A torch without CUDA has half the size.


def _check_disk(need: int, cache: Cache) -> None:
    free = shutil.disk_usage(cache.root).free
    if need > free:
        raise MachineError(
            f"The disk is too full: this stack needs about {format_size(need)}, and {cache.root} "
            f"has {format_size(free)} free. Free some space with `trl-compat clean`, "
            "set TRL_COMPAT_CACHE to another disk, or use --torch-backend cpu."
        )


def _too_small(need: int, budget: int) -> MachineError:
    return MachineError(
        f"This stack needs a cache of about {format_size(need)}, and --max-disk allows "
        f"{format_size(budget)}. Raise it, or use --torch-backend cpu for a smaller torch."
    )
