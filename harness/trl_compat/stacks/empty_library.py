"""Writes a shared library for Linux on x86-64 whose functions only return an error.

A compiler would do it in one line, but a machine need not have one. The layout is that of the ELF
specification: a header, four segments, and the tables that the dynamic loader reads.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence

#: `mov eax, 1; ret`. To each of NVIDIA's libraries, 1 is a status of failure.
_CODE = bytes.fromhex("b8 01000000 c3").ljust(8, b"\0")
_HEADER, _SEGMENT, _SYMBOL, _TAG = map(
    struct.Struct, ("<16sHHIQQQIHHH6x", "<IIQQQQQQ", "<IBBHQQ", "<qQ")
)
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_EXECUTE, _WRITE, _READ = 1, 2, 4
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SYMENT, _RPATH = 1, 4, 5, 6, 10, 11, 15
_GLOBAL_FUNCTION, _PAGE, _SEGMENTS = 0x12, 4096, 4


def library(functions: Sequence[str] = (), needs: str = "") -> bytes:
    """`needs` names a library in the same folder, which is loaded with this one."""
    texts = [f"{text}\0".encode() for text in ("", "$ORIGIN", needs, *functions)]
    _, origin, needed, *names, _ = itertools.accumulate(map(len, texts), initial=0)
    code_at = _HEADER.size + _SEGMENTS * _SEGMENT.size
    symbols = bytes(_SYMBOL.size) + b"".join(
        _SYMBOL.pack(name, _GLOBAL_FUNCTION, 0, 1, code_at, len(_CODE)) for name in names
    )
    # One bucket, which holds the last symbol. Each symbol leads on to the one before it.
    count = len(names)
    hashes = struct.pack(f"<{count + 4}I", 1, count + 1, count, 0, *range(count))
    tables = [_CODE, symbols, hashes, b"".join(texts)]
    _, symbols_at, hashes_at, texts_at, end = itertools.accumulate(
        map(len, tables), initial=code_at
    )
    tags = [(_NEEDED, needed), (_RPATH, origin)] if needs else []
    tags += [(_HASH, hashes_at), (_STRTAB, texts_at), (_SYMTAB, symbols_at)]
    tags += [(_STRSZ, end - texts_at), (_SYMENT, _SYMBOL.size), (0, 0)]
    dynamic = b"".join(_TAG.pack(*tag) for tag in tags)
    dynamic_at = end + -end % _PAGE  # The loader writes there, so it is no page of code.

    def segment(kind: int, access: int, start: int, size: int) -> bytes:
        return _SEGMENT.pack(kind, access, start, start, start, size, size, _PAGE)

    # 64 bits, little-endian; a shared object, for x86-64, of version 1, with no entry or section.
    identity = (b"\x7fELF\x02\x01\x01", 3, 62, 1, 0, _HEADER.size, 0, 0)
    parts = [
        _HEADER.pack(*identity, _HEADER.size, _SEGMENT.size, _SEGMENTS),
        segment(_LOAD, _READ | _EXECUTE, 0, end),
        segment(_LOAD, _READ | _WRITE, dynamic_at, len(dynamic)),
        segment(_DYNAMIC, _READ | _WRITE, dynamic_at, len(dynamic)),
        segment(_STACK, _READ | _WRITE, 0, 0),
        *tables,
    ]
    return b"".join(parts).ljust(dynamic_at, b"\0") + dynamic
