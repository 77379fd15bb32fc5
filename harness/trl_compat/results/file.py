"""The results file: JSON with one entry a line, written atomically and checked when read."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import json
import math
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trl_compat.errors import BadInputError, MachineError
from trl_compat.files import cache
from trl_compat.results.consistency import Place, flaws
from trl_compat.results.record import CaseInfo, Evidence, Result, Results, Run, StackInfo

FORMAT = "trl-compat-results"
VERSION = 1
#: Of the JSON, after decompression.
MAX_BYTES = 256 * 2**20

#: Version N to the function that turns a document of version N into one of version N + 1.
#: Raising VERSION takes an entry here and a frozen sample in the tests, because every version
#: ever written must keep opening. A new field with a default needs neither.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_CURE = "Restore the file, or write it again with 'trl-compat matrix'."
_ENCODER = msgspec.json.Encoder(order="deterministic")
_T = TypeVar("_T")


def write(results: Results, path: Path) -> None:
    """Equal results give equal bytes. A name that ends in `.gz` is compressed."""
    chunks = _document(results)
    _replace(path, _gzipped(chunks) if path.suffix.lower() == ".gz" else chunks)


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever happens, `path` holds either what it held before or all of `data`."""
    _replace(path, [data])


def read(path: Path) -> Results:
    """Open a results file, or the `results.json` in a folder."""
    with contextlib.suppress(OSError):  # Opening it gives the same error, and reports it.
        if path.is_dir():
            path = path / "results.json"
    return _Reader(path, _upgraded(_as_utf8(_contents(path), path), path)).results()


def portable(value: Any) -> Any:
    """Plain data as JSON can hold it: a diverged loss as `"nan"`, undecodable output escaped."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {portable(key): portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    return value


def _document(results: Results) -> Iterator[bytes]:
    in_order = sorted(results.results, key=lambda result: result.key)
    yield f'{{"format": "{FORMAT}", "version": {VERSION}'.encode()
    yield from _section(b'"runs": [', map(_entry, results.runs), b"]")
    yield from _section(b'"cases": {', _members(results.cases), b"}")
    yield from _section(b'"stacks": {', _members(results.stacks), b"}")
    yield from _section(b'"results": [', map(_entry, in_order), b"]")
    yield from _section(b'"evidence": {', _members(results.evidence), b"}")
    yield b"}\n"


def _section(opening: bytes, entries: Iterable[bytes], closing: bytes) -> Iterator[bytes]:
    yield b",\n" + opening
    for index, entry in enumerate(entries):
        yield (b",\n" if index else b"\n") + entry
    yield b"\n" + closing


def _members(entries: Mapping[str, object]) -> Iterator[bytes]:
    return (_entry(key) + b": " + _entry(entries[key]) for key in sorted(entries))


def _entry(value: object) -> bytes:
    # msgspec refuses lone surrogates, and writes NaN and infinity as a null that it cannot read.
    with contextlib.suppress(UnicodeEncodeError):
        encoded = _ENCODER.encode(value)
        if b"null" not in encoded:
            return encoded
    return _ENCODER.encode(portable(msgspec.to_builtins(value)))


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # Unlike the gzip module, zlib puts no time and no file name in the header.
    compressor = zlib.compressobj(zlib.Z_BEST_COMPRESSION, wbits=16 + zlib.MAX_WBITS)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout must be written to, not replaced.
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        cache.write_atomically(target, chunks)
    except OSError as error:
        raise MachineError(f"Could not write {path}: {error.strerror or error}.") from error


def _contents(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_BYTES:
                raise _too_large(path)
            compressed = stream.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=stream) if compressed else stream).read(MAX_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise BadInputError(f"The gzip data is truncated or damaged. {_CURE}", file=path) from None
    except OSError as error:
        raise BadInputError(
            f"{error.strerror}. Give the results.json that 'trl-compat matrix' wrote, "
            "or its folder.",
            file=path,
        ) from None
    if len(data) > MAX_BYTES:
        raise _too_large(path)
    return data


def _too_large(path: Path) -> BadInputError:
    return BadInputError(
        f"It holds more than {MAX_BYTES // 2**20} MiB, the limit for a results file. "
        "Split the run with --shard, and open one shard at a time.",
        file=path,
    )


def _as_utf8(data: bytes, path: Path) -> bytes:
    """Accept a re-saved file: PowerShell's `>` writes UTF-16, and Notepad may add a BOM."""
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise BadInputError(
            f"It is truncated, or is not a trl-compat results file. {_CURE}", file=path
        ) from None


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


def _upgraded(data: bytes, path: Path) -> bytes:
    version = _version(data, path)
    if version == VERSION:
        return data
    try:
        document = json.loads(data)
        for step in range(version, VERSION):
            document = MIGRATIONS[step](document)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BadInputError(
            f"It is not a valid file of format version {version} ({error!r}). {_CURE}", file=path
        ) from None
    return _ENCODER.encode(document)


def _version(data: bytes, path: Path) -> int:
    try:
        header = msgspec.json.decode(data, type=_Header)
    except (msgspec.ValidationError, RecursionError, UnicodeError):
        header = _Header()
    except msgspec.DecodeError as error:
        if FORMAT.encode() in data or not data.strip():
            raise _not_json(error, data, path) from None
        header = _Header()
    if header.format != FORMAT:
        raise BadInputError(
            "This is not a trl-compat results file. "
            "Give the results.json that 'trl-compat matrix' wrote, or its folder.",
            file=path,
        )
    if type(header.version) is not int or header.version < 1:
        raise BadInputError(f'"version" must be a whole number from 1. {_CURE}', file=path)
    if header.version > VERSION:
        raise BadInputError(
            f"It has format version {header.version}, and this trl-compat reads up to version "
            f"{VERSION}. Upgrade trl-compat.",
            file=path,
        )
    return header.version


def _not_json(error: msgspec.DecodeError, data: bytes, path: Path) -> BadInputError:
    located = re.fullmatch(r"(.*) \(byte (\d+)\)", str(error))
    # A cut in the middle of a number is reported as a bad number at the very end.
    if located and int(located[2]) < len(data.rstrip()):
        problem, offset = located[1], int(located[2])
    else:
        problem, offset = "The file is truncated" if data.strip() else "The file is empty", -1
    return BadInputError(f"{problem}. {_CURE}", file=path, line=data.count(b"\n", 0, offset) + 1)


class _Outline(msgspec.Struct):
    """Each entry still as bytes, so that a bad one can be traced to its line."""

    runs: list[msgspec.Raw]
    cases: dict[str, msgspec.Raw]
    stacks: dict[str, msgspec.Raw]
    results: list[msgspec.Raw]
    evidence: dict[str, msgspec.Raw]


class _Reader:
    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._data = data
        try:
            self._outline = msgspec.json.decode(data, type=_Outline)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadInputError(f"{error}. {_CURE}", file=path) from None

    def results(self) -> Results:
        results = Results(
            runs=[run for _, run in self._decoded("runs", Run)],
            cases=dict(self._decoded("cases", CaseInfo)),
            stacks=dict(self._decoded("stacks", StackInfo)),
            results=[result for _, result in self._decoded("results", Result)],
            evidence=dict(self._decoded("evidence", Evidence)),
        )
        for place, problem in flaws(results):
            raise self._refusal(place, problem)
        return results

    def _entries(self, section: str) -> Iterable[tuple[Any, msgspec.Raw]]:
        entries = getattr(self._outline, section)
        return entries.items() if isinstance(entries, dict) else enumerate(entries)

    def _decoded(self, section: str, kind: type[_T]) -> Iterator[tuple[Any, _T]]:
        # Not strict, so that "nan" and "inf" are read as floats.
        decoder = msgspec.json.Decoder(kind, strict=False)
        for key, raw in self._entries(section):
            try:
                yield key, decoder.decode(raw)
            except msgspec.DecodeError as error:
                raise self._refusal((section, key), f'In "{section}": {error}.') from None
            except UnicodeError:
                raise self._refusal((section, key), "The text is not UTF-8.") from None

    def _refusal(self, place: Place, problem: str) -> BadInputError:
        section, wanted = place
        start = end = 0
        for key, raw in self._entries(section):
            start = self._data.find(bytes(raw), end)
            end = start + len(raw)
            if key == wanted:
                break
        line = None if start < 0 else self._data.count(b"\n", 0, start) + 1
        return BadInputError(f"{problem} {_CURE}", file=self._path, line=line)
