"""Makes a process cheaper to fork, by moving its heap into pages of 2 MB."""

from __future__ import annotations

import contextlib
import ctypes
from pathlib import Path

#: From Linux 6.1. An earlier kernel refuses it, and nothing changes.
_MADV_COLLAPSE = 25
_LEAST_BYTES = 4 << 20


def use_for_the_heap() -> None:
    """Each fork copies, and each exit frees, an entry for every page: a tenth of a case's time."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, access, _, _, _, *file = line.split()
            start, end = (int(address, 16) for address in span.split(b"-"))
            if access == b"rw-p" and file in ([], [b"[heap]"]) and end - start >= _LEAST_BYTES:
                where = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(*where, _MADV_COLLAPSE)
