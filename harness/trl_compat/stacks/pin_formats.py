"""The forms that pins come in. Each reader gives lines in pip's syntax."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from trl_compat.errors import BadInputError, nearest
from trl_compat.stacks.project_name import NAME
from trl_compat.stacks.requirement_line import Line, looks_like_path
from trl_compat.stacks.text_file import plain, read_text

#: A freeze with hashes for every platform is about 1 MiB.
MAX_BYTES = 8 * 1024**2
MAX_LINE = 64 * 1024
MAX_PIN = 4096
MAX_INCLUDE_DEPTH = 16
MAX_FILES = 100

_INCLUDES = ("-r", "--requirement", "-c", "--constraint")
_EDITABLE = ("-e", "--editable")
# These choose where packages come from, so the user is told that they have no effect.
_SOURCES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index", "--pre")
_IGNORED = (
    "--trusted-host", "--require-hashes", "--prefer-binary", "--only-binary", "--no-binary",
    "--use-feature", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--upgrade", "-U", "-q",
)  # fmt: skip
_OPTION = re.compile(r"(--[\w-]+|-\w?)[\s=]*(.*)")
_PER_PIN_OPTIONS = re.compile(r"\s--(hash|config-settings|global-option|install-option)\b.*")

_BOUND = r"[<>=!~^]+\s*[^\s,;<>=!~\"']+"
_TERM = r"""(?:"[^"]*"|'[^']*'|\w+)"""
_CONDITION = rf"[(\s]*{_TERM}\s*(?:[<>=!~]+|not\s+in|in)\s*{_TERM}(?:\s*\))*"
_INLINE_PIN = re.compile(
    rf"""
    "(?P<double>[^"]+)" | '(?P<single>[^']+)'
    | (?:-[ercif]|--(?:editable|requirement|constraint|find-links|(?:extra-)?index-url))\s+\S+
    | {NAME} (?:\s*\[[^\]]*\])?
      (?: \s*@\s*\S*[^\s,] | \s*{_BOUND} (?:[\s,]*{_BOUND})* )?
      (?: \s*;{_CONDITION} (?:\s*(?:and|or)\b{_CONDITION})* )?
      (?=[\s,;]|$)
    | [^\s,;] (?:\S*[^\s,])?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Format:
    description: str
    #: Searched for in the file's name, and in its first lines.
    names: str | None = None
    content: str | None = None
    #: None for a format that is recognised only so that it can be refused by name.
    read: Callable[[str, Path], Iterator[Line]] | None = None

    def matches(self, text: str, path: Path) -> bool:
        return bool(
            (self.names and re.search(self.names, path.name, re.IGNORECASE))
            or (self.content and re.search(self.content, text[:4096], re.MULTILINE))
        )


#: A file that is none of these is a requirements file.
FORMATS = (
    Format("a lock file", names=r"^(uv|poetry|pdm|pixi|Pipfile)\.lock$|^pylock\..*toml$"),
    Format("a project file", names=r"\.toml$|^Pipfile$|^setup\.(py|cfg)$"),
    Format("a conda environment", names=r"\.ya?ml$", content=r"^dependencies: *$"),
    Format("the output of `conda list`", content=r"^# packages in environment|^@EXPLICIT"),
    Format("JSON", content=r"\A\s*[\[{]\s*[{\"]"),
    Format("the output of `pip list`", content=r"^Package +Version\b"),
    Format("the output of `pip show`", content=r"^Name: .*\nVersion: "),
    Format("the output of `trl env`", content=r"^\W*(TRL|`?[Tt]ransformers`?) version: "),
)


def file_lines(path: Path) -> Iterator[Line]:
    """The pins of a file and of those that it includes, and the options that are left out."""
    return _Includes().read(path, ())


def inline_lines(text: str) -> Iterator[Line]:
    # The spaces in one folder's or wheel's path do not separate pins.
    if looks_like_path(text) and os.path.exists(text):  # noqa: PTH110
        return iter([Line(text)])
    lines = (Line(pin) for line in _logical_lines(plain(text), None) for pin in _split(line))
    return _Includes().expand(lines, ())


def _split(line: Line) -> Iterator[str]:
    text = re.sub(r"^[!%$]?\s*(uv |python3? -m )?pip3? install\s", "", line.text)
    for match in _INLINE_PIN.finditer(text):
        yield match["double"] or match["single"] or match[0]


def _logical_lines(text: str, file: Path | None) -> Iterator[Line]:
    """Without comments, blank lines and hashes, and joined where a backslash continues them."""
    pending: list[str] = []
    for number, physical in enumerate([*text.split("\n"), ""], start=1):
        content = re.split(r"(?:^|\s)#", physical, maxsplit=1)[0].rstrip()
        pending.append(content.removesuffix("\\"))
        if content.endswith("\\"):
            continue
        joined = _PER_PIN_OPTIONS.sub("", "".join(pending)).strip()
        line = Line(joined, file, number - len(pending) + 1 if file else None)
        pending = []
        if len(joined) > (MAX_PIN if file else MAX_LINE):
            raise line.error(f"'{line.shown}' is too long to be a pin. Give one pin a line.")
        if joined:
            yield line


class _Includes:
    """Follows `-r` and `-c`. A constraint counts as a pin: it binds what a stack pulls in."""

    def __init__(self) -> None:
        self._done: set[Path] = set()

    def read(self, path: Path, chain: tuple[Path, ...]) -> Iterator[Line]:
        text = read_text(path, limit=MAX_BYTES)
        self._done.add(path.resolve())
        known = next((format for format in FORMATS if format.matches(text, path)), None)
        if known is None:
            yield from self.expand(_logical_lines(text, path), (*chain, path.resolve()))
        elif known.read:
            yield from known.read(text, path)
        else:
            raise BadInputError(
                f"This looks like {known.description}, which cannot be read as pins. Give a "
                "requirements file, such as the output of `pip freeze` or `uv export`.",
                file=path,
            )

    def expand(self, lines: Iterator[Line], chain: tuple[Path, ...]) -> Iterator[Line]:
        for line in lines:
            match = _OPTION.fullmatch(line.text)
            if match is None or match[1] in _SOURCES:
                yield line
                continue
            option, value = match[1], match[2].strip("\"'")
            if option in _IGNORED:
                continue
            if option == "-":
                raise line.error(f"'{line.shown}' is not a pin. Remove the '-' before it.")
            if option not in _INCLUDES + _EDITABLE:
                offer = nearest(option, _INCLUDES + _EDITABLE + _SOURCES + _IGNORED)
                raise line.error(f"Unknown option '{option}'. {offer}")
            if not value:
                raise line.error(f"'{option}' needs a path after it.")
            if option in _INCLUDES:
                yield from self._include(line, value, chain)
            else:
                # `-e trl` is the folder, never the package of that name.
                yield replace(line, text=value if re.search(r"^\.|[/@:]", value) else f"./{value}")

    def _include(self, line: Line, target: str, chain: tuple[Path, ...]) -> Iterator[Line]:
        if "://" in target:
            raise line.error(f"'{line.shown}' includes a URL. Download it, and include the file.")
        path = (line.file.parent if line.file else Path()) / target.replace("\\", "/")
        try:
            found = path.is_file()
        except OSError:
            found = False
        if not found:
            raise line.error(f"There is no file '{path}' to include. Correct the path.")
        if path.resolve() in chain:
            raise line.error(f"'{target}' ends up including itself. Remove this line.")
        if len(chain) >= MAX_INCLUDE_DEPTH or len(self._done) >= MAX_FILES:
            raise line.error(
                f"Includes go over {MAX_INCLUDE_DEPTH} deep or {MAX_FILES} files. Join some."
            )
        if path.resolve() not in self._done:
            yield from self.read(path, chain)
