"""Runs uv with a time limit and a controlled configuration, and explains its failures."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from uv import find_uv_bin

from trl_compat import paths
from trl_compat.errors import MachineError
from trl_compat.files.cache import Cache
from trl_compat.index import sources
from trl_compat.index.configuration import check_index, scrub
from trl_compat.model.stack import Stack, digest
from trl_compat.stacks import uv_config, without_cuda

#: Seconds for one call. Within that, uv ends a stalled request after 30 s and retries it 3 times.
RESOLVE_LIMIT = 600.0
INSTALL_LIMIT = 3600.0

#: A source has no query, which may hold a token. Its content hash tells two such URLs apart.
_DOWNLOADED_FROM: dict[str, str] = {}

_CHECK_INDEX = "Check the network and the index (UV_DEFAULT_INDEX, uv.toml or pip.conf)."
#: What uv prints when the machine is at fault, often under "No solution found". The first wins.
_FAULTS = (
    (
        r"No space left|Disk quota exceeded|File too large|SIGXFSZ",
        "The disk is full. Free some space with `trl-compat clean`, or set TRL_COMPAT_CACHE.",
    ),
    (
        r"\b40[13] (Unauthorized|Forbidden)|authentication credentials|Missing credentials",
        "The index refused access. Check its credentials.",
    ),
    (
        r"network (was|is) disabled|Network connectivity is disabled|not found in the cache",
        "uv is set to work offline, and the cache lacks what it needs. Unset UV_OFFLINE.",
    ),
    (
        r"Git operation failed",
        "A git repository could not be read. Check its address, its revision and your access.",
    ),
    (
        r"Failed to fetch|Request failed|error sending request|HTTP status|timed out"
        r"|Failed to download(?! and build)|Failed to extract|Hash mismatch",
        f"The index is down, slow or failing. {_CHECK_INDEX}",
    ),
    (
        r"not found in the (package registry|provided package locations)",
        f"The index does not have a package that is needed. {_CHECK_INDEX}",
    ),
    (
        r"missing an upload date|has no publish time",
        "The index gives no upload dates, which resolving by date needs. "
        "Use an index that does, or pin every package exactly.",
    ),
)


class UvError(MachineError):
    """uv failed. It counts as the machine's fault unless the caller reclassifies it."""

    def __init__(self, output: str) -> None:
        self.output = scrub(output).strip()
        #: On one line, since uv wraps its sentences.
        self.text = " ".join(self.output.split())
        #: The cause and the cure, where the machine is known to be at fault.
        self.fault = next((cure for sign, cure in _FAULTS if re.search(sign, self.text)), "")
        lines = self.output.splitlines()
        if len(lines) > 30:
            lines[10:-20] = ["..."]
        super().__init__("\n".join([f"{self.fault or 'uv failed.'} uv said:", *lines]))


class Uv:
    """The uv that is installed with trl-compat, using trl-compat's cache."""

    def __init__(
        self,
        cache: Cache,
        *,
        torch_backend: str = "",
        environment: Mapping[str, str] = {},
        fresh: bool = False,
        prefer_cpu: bool = False,
    ) -> None:
        self.cache = cache
        self.torch_backend = torch_backend
        #: Whether no run on this machine can need CUDA.
        self.without_gpu = not torch_backend and without_cuda.is_wanted()
        #: Whether torch resolves to its build for CPUs, if the index has one.
        self.prefer_cpu = prefer_cpu and self.without_gpu
        #: Whether to download pinned URLs again, even if their servers say that they cannot change.
        self.fresh = fresh
        self._variables = {**uv_config.variables(), **environment, "UV_NO_WRAP": "1"}
        self._configuration = uv_config.configuration()
        # Now, since it reads `sysconfig`, whose first use is not safe among threads.
        self._program = find_uv_bin()
        self._pythons: dict[str, Path] = {}
        self._finding = threading.Lock()
        #: The credentials of pinned URLs. A stack never holds them, but its install needs them.
        self._private: dict[str, str] = {}
        chosen = [self._variables.get(name, "") for name in uv_config.INDEX_VARIABLES]
        self._index_config = "\n".join([*chosen, self._configuration])
        #: Tells index configurations apart, but not two passwords for the same one.
        self.index_id = digest([scrub(text) for text in (*chosen, self._configuration)])

    @property
    def backend_options(self) -> list[str]:
        return ["--torch-backend", self.torch_backend] if self.torch_backend else []

    def run(
        self,
        *arguments: str | Path,
        files: Mapping[str, Sequence[str]] = {},
        stdin: Sequence[str] = (),
        variables: Mapping[str, str] = {},
        limit: float | None = None,
    ) -> str:
        """What uv prints. `files` maps an option to the lines of the file that it takes."""
        limit = limit or RESOLVE_LIMIT
        check_index(self._index_config)
        with self.cache.writing(), ExitStack() as held:
            downloads = held.enter_context(self.cache.using("downloads"))
            command = [self._program, *map(str, arguments), "--cache-dir", str(downloads)]
            command += ["--color", "never", "--no-progress", "--project", os.sep]
            descriptors = []
            for option, lines in {"--config-file": [self._configuration], **files}.items():
                descriptors.append(held.enter_context(_nameless_file(lines)))
                command += [option, f"/dev/fd/{descriptors[-1]}"]
            try:
                done = subprocess.run(
                    command,
                    input="\n".join(stdin),
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    env={**self._variables, **variables, "GIT_TERMINAL_PROMPT": "0"},
                    pass_fds=descriptors,
                    timeout=limit,
                )
            except subprocess.TimeoutExpired:
                raise UvError(f"(nothing: it timed out after {limit:g} s)") from None
            except OSError as error:
                raise MachineError(f"Cannot start uv: {error}. Reinstall uv.") from error
        if done.returncode < 0:
            raise MachineError(f"uv was ended by signal {-done.returncode}.")
        if done.returncode:
            raise UvError(done.stderr)
        return done.stdout

    def install(
        self, requirements: Sequence[str], *options: str | Path, refresh: bool = False
    ) -> None:
        """Install exactly these, without the network if the downloads allow.

        With `refresh`, uv checks with each server that the downloaded file is still current.
        """
        command = ("pip", "install", "-r", "-", "--no-deps", "--no-sources", *options)
        if refresh:
            self.run(*command, "--refresh", stdin=requirements, limit=INSTALL_LIMIT)
            return
        local = [line for line in requirements if " @ file:" in line]
        if others := [line for line in requirements if line not in local]:
            self._offline_first(command, others, {})
        for line in local:
            # uv would reuse the wheel from before an edit, and setuptools would pack deleted
            # modules that linger in the project's `build` folder.
            with self.cache.writing(), tempfile.TemporaryDirectory(prefix="trl-compat-") as build:
                config = Path(build, "setup.cfg")
                config.write_text(f"[build]\nbuild_base = {build}\n", encoding="utf-8")
                again = (*command, "--reinstall-package", line.partition(" @ ")[0])
                self._offline_first(again, [line], {"DIST_EXTRA_CONFIG": str(config)})

    def _offline_first(
        self, command: Sequence[str | Path], lines: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        # Online, uv asks the index again about every package, even those that it has.
        with suppress(UvError):
            self.run(*command, "--offline", stdin=lines, variables=variables, limit=INSTALL_LIMIT)
            return
        self.run(*command, stdin=lines, variables=variables, limit=INSTALL_LIMIT)

    def forget_downloads(self, name: str) -> None:
        """Drop uv's record of the package's wheels at URLs, and of all archives at URLs.

        `--refresh` skips a file served as immutable, and `uv cache clean` drops every release.
        """
        wheels = f"wheels-v*/url/*/{name}/*"
        with self.cache.writing(), self.cache.using("downloads") as downloads:
            for pattern in (f"{wheels}.http", f"{wheels}.msgpack", "sdists-v*/url/*/*.http"):
                for record in list(downloads.glob(pattern)):
                    record.unlink(missing_ok=True)

    def remember(self, url: str) -> None:
        """Keep the credentials of a pinned URL, in memory, for `with_credentials`."""
        self._private[_address(sources.public(url))] = _address(url)

    def remember_download(self, source: str, url: str) -> None:
        """Keep, in memory, the whole URL at which a source's content was found."""
        _DOWNLOADED_FROM[source] = url

    def with_credentials(self, url: str) -> str:
        address = _address(url)
        return self._private.get(sources.public(address), address) + url.removeprefix(address)

    def requirements(self, stack: Stack) -> dict[str, str]:
        """An exact requirement for each package of a stack."""
        return {name: f"{name}=={version}" for name, version in stack.packages.items()} | {
            name: f"{name} @ {self._url_of(source)}" for name, source in stack.sources.items()
        }

    def _url_of(self, source: str) -> str:
        return _DOWNLOADED_FROM.get(source) or self.with_credentials(sources.location(source))

    def python(self, version: str) -> Path:
        """An interpreter for a version such as `3.11`, downloaded by uv if the machine has none."""
        with self._finding:
            if version not in self._pythons:
                self._pythons[version] = self._find(version) or self._download(version)
            return self._pythons[version]

    def _find(self, version: str) -> Path | None:
        if version == f"{sys.version_info.major}.{sys.version_info.minor}":
            own = Path(sys.base_prefix, "bin", f"python{version}")
            if own.exists():
                return own
        try:
            return Path(self.run("python", "find", "--system", "--no-project", version).strip())
        except UvError:
            pass
        # uv sees only pyenv's shims, and the shim of a version that is not active fails.
        pyenv = paths.expand_user(self._variables.get("PYENV_ROOT") or "~/.pyenv") / "versions"
        releases = {
            int(match[1] or 0): folder / "bin" / "python"
            for folder in pyenv.glob(f"{version}*")
            if (match := re.fullmatch(rf"{re.escape(version)}(?:\.(\d+))?", folder.name))
            and (folder / "bin" / "python").exists()
        }
        return releases[max(releases)] if releases else None

    def _download(self, version: str) -> Path:
        try:
            self.run("python", "install", "--no-bin", version)
            return Path(self.run("python", "find", "--system", "--no-project", version).strip())
        except UvError as error:
            raise MachineError(
                f"Python {version} is not installed, and uv could not download it. "
                f"Install it, or choose another Python. uv said:\n{error.output}"
            ) from None


def _address(url: str) -> str:
    """A URL without its fragment and its git revision."""
    url = url.partition("#")[0]
    return re.sub(r"^(git\+[^/]*//[^/]*/[^@]*)@.*", r"\1", url)


@contextmanager
def _nameless_file(lines: Sequence[str]) -> Iterator[int]:
    """The descriptor of an unlinked temporary file. It may hold a password."""
    with tempfile.TemporaryFile() as file:
        file.write("\n".join(lines).encode())
        file.seek(0)
        yield file.fileno()
