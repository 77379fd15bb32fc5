"""The committed list of releases and their dates, which lets planning work offline."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import Version

from trl_compat import paths
from trl_compat.errors import BadInputError, MachineError
from trl_compat.files.cache import write_atomically
from trl_compat.model.stack import CORE, NAME
from trl_compat.releases.fetch import Release, fetch_releases, nearest_version, parse_version

__all__ = ["CATALOGUED", "Catalogue", "Release", "refresh"]

FORMAT = 1
#: Beside the core, the packages whose releases have most often broken a stack.
CATALOGUED = (*CORE, "numpy", "pyarrow", "tokenizers", "huggingface-hub")
SHIPPED = Path(__file__).with_name("releases.json")


class Catalogue:
    """The final releases of each catalogued package."""

    def __init__(self, *sources: Mapping[str, Iterable[Release]]) -> None:
        """Where two sources know the same release, the later one wins."""
        self._by_version: dict[str, dict[Version, Release]] = {}
        self._minors: dict[str, dict[tuple[int, ...], date]] = {}
        for source in sources:
            for name, releases in source.items():
                known = self._by_version.setdefault(name, {})
                known.update((Version(release.version), release) for release in releases)
        self._by_version = {n: dict(sorted(some.items())) for n, some in self._by_version.items()}

    @classmethod
    def load(cls) -> Catalogue:
        return cls(*_known())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self._by_version))

    def releases(self, name: str) -> list[Release]:
        """Oldest version first. Empty for a package that is not catalogued."""
        return list(self._by_version.get(canonicalize_name(name), {}).values())

    def minors_begun(self, name: str) -> dict[tuple[int, ...], date]:
        """The day of the first release of each minor version."""
        if name not in self._minors:
            newest_first = reversed(self._by_version.get(name, {}).items())
            self._minors[name] = {
                version.release[:2]: date.fromisoformat(release.uploaded[:10])
                for version, release in newest_first
            }
        return self._minors[name]

    def find(self, name: str, version: str) -> Release | None:
        """`4.40` finds 4.40.0, and `2.3.1+cu121` the release that it is a build of."""
        wanted = parse_version(version)
        known = self._by_version.get(canonicalize_name(name), {})
        return known.get(Version(wanted.public)) if wanted else None

    def look_up(self, name: str, version: str) -> Release:
        """Like `find`, but query the index for a release that is not catalogued.

        The answer is cached apart from the catalogue, so that pinning a new release once does not
        change what a profile expands to on this machine.
        """
        if release := self.find(name, version):
            return release
        cached = paths.cache_root() / "releases" / "looked-up" / f"{name}.json"
        if release := Catalogue(_read_cached(cached)).find(name, version):
            return release
        answer = {name: fetch_releases(name)}
        if not answer[name]:
            raise MachineError(f"The package index has no {name} at all. Check its URL and login.")
        # A cache that cannot be written costs a request next time, and nothing else.
        with suppress(MachineError):
            _write(cached, Catalogue(answer))
        if release := Catalogue(answer).find(name, version):
            return release
        offer = nearest_version(version, _final(answer[name]))
        raise BadInputError(f"{name} has no release {version}. {offer}".strip())


def refresh(extra: Sequence[str] = ()) -> tuple[Path, list[str]]:
    """Add what the index knows, for `extra` packages too. Gives the file and the new releases."""
    sources = _known()
    before = Catalogue(*sources)
    wanted = [_valid_name(name) for name in extra]
    fetched = {}
    for name in dict.fromkeys((*wanted, *CATALOGUED, *before.names)):
        if releases := _final(fetch_releases(name)):
            fetched[name] = releases
        elif name in wanted and name not in before.names:
            raise BadInputError(f"The package index has no final release of '{name}'.")
    if not fetched:
        raise MachineError("The package index has none of the packages. Check its URL and login.")
    after = Catalogue(*sources, fetched)
    target = _refreshed()
    _write(target, after)
    return target, [
        f"{name}=={release.version}"
        for name in after.names
        for release in after.releases(name)
        if before.find(name, release.version) is None
    ]


def _valid_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise BadInputError(f"'{name}' is not a package name. Give one like 'deepspeed'.")
    return canonicalize_name(name)


def _final(releases: Iterable[Release]) -> list[Release]:
    versions = ((Version(release.version), release) for release in releases)
    return [
        release for version, release in versions if not (version.is_prerelease or version.local)
    ]


def refreshed_path(shipped: Path, cached_as: str) -> Path:
    """Where a refresh writes: the committed file in a checkout, and otherwise the cache."""
    return shipped if _in_checkout() else paths.cache_root() / "releases" / cached_as


def _in_checkout() -> bool:
    return not paths.shipped("matrix.yaml").is_relative_to(paths.PACKAGE)


def _refreshed() -> Path:
    return refreshed_path(SHIPPED, "refreshed.json")


def _known() -> list[dict[str, list[Release]]]:
    # A checkout plans from its own file alone, so that a commit means the same on every machine.
    return [_read(SHIPPED), {} if _in_checkout() else _read_cached(_refreshed())]


class _File(msgspec.Struct):
    version: int
    packages: msgspec.Raw = msgspec.Raw(b"{}")


def _read(path: Path) -> dict[str, list[Release]]:
    try:
        file = msgspec.json.decode(path.read_bytes(), type=_File)
        if file.version != FORMAT:
            raise BadInputError(
                f"The catalogue has format {file.version}, and this trl-compat reads {FORMAT}.",
                file=path,
            )
        return msgspec.json.decode(file.packages, type=dict[str, list[Release]])
    except (OSError, msgspec.DecodeError) as error:
        raise BadInputError(
            f"The catalogue cannot be read ({error}). Restore it from git, or reinstall.", file=path
        ) from None


def _read_cached(path: Path) -> dict[str, list[Release]]:
    try:
        return _read(path)
    except BadInputError:
        return {}


def _write(path: Path, catalogue: Catalogue) -> None:
    """One release a line, so that a diff shows what came out."""
    packages = ",\n".join(
        f"  {json.dumps(name)}: [\n"
        + ",\n".join(f"    {json.dumps(msgspec.to_builtins(r))}" for r in catalogue.releases(name))
        + "\n  ]"
        for name in catalogue.names
    )
    write_text(path, f'{{"version": {FORMAT}, "packages": {{\n{packages}\n}}}}\n')


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    except OSError as error:
        raise MachineError(f"Could not write {path}: {error.strerror}.") from None
