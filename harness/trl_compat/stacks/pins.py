"""What a user gives, inline or in a file, as one normalised requirement a package."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from trl_compat.errors import BadInputError
from trl_compat.stacks.pin_formats import file_lines, inline_lines
from trl_compat.stacks.plan import check_python
from trl_compat.stacks.project_name import ARCHIVES
from trl_compat.stacks.requirement_line import Line, applies, looks_like_path, parse
from trl_compat.stacks.stack import CORE

MAX_PINS = 10_000
#: How often one package may be named. Each mention is held against all the others.
MAX_MENTIONS = 50

_FILE_NAME = re.compile(r"[^<>=@]*(\.(txt|in|pip|lock|toml|ya?ml|json|cfg)|Pipfile)", re.IGNORECASE)


@dataclass(frozen=True)
class Pins:
    #: In the form of `Plan.pins`. A URL keeps its credentials, so scrub these before showing them.
    requirements: tuple[str, ...]
    #: What has no effect on the stack, fit to show: index options, and sources with no known name.
    left_out: tuple[str, ...] = ()
    #: The X.Y that the input states, or nothing. It may be one that no stack can have.
    python: str = ""


def read_pins(argument: str, *, python: str) -> Pins:
    """Read inline pins or the file of that name. Markers are evaluated for `python`."""
    check_python(python)
    file = _as_file(argument)
    mentions: dict[str, dict[Line, Requirement]] = {}
    left_out: list[str] = []
    for count, line in enumerate(file_lines(file) if file else inline_lines(argument)):
        if count >= MAX_PINS:
            raise line.error(f"There are over {MAX_PINS} pins. Is it the right file?")
        if not applies(line, python):
            continue
        requirement = None if line.text.startswith("-") else parse(line)
        if requirement is None:
            left_out.append(line.shown)
            continue
        name = canonicalize_name(requirement.name)
        if line.file is None:
            _check_spelling(name, line)
        earlier = mentions.setdefault(name, {})
        if requirement not in earlier.values():
            _check_agreement(requirement, line, earlier)
            earlier[line] = requirement
    if not mentions:
        cure = "Give pins such as 'trl==0.9.6 transformers==4.42.3', or a requirements file."
        if left_out:
            cure = f"'{left_out[0]}' names no package. Name a source as in 'trl @ PATH_OR_URL'."
        raise BadInputError(f"There are no pins. {cure}", file=file)
    return Pins(
        tuple(_joined(name, list(found.values())) for name, found in mentions.items()),
        tuple(dict.fromkeys(left_out)),
    )


def _as_file(argument: str) -> Path | None:
    """The file of pins that the argument names or is meant to. A folder or a wheel is a pin."""
    text = argument.strip()
    if "://" in text or "\n" in text or text.startswith("-") or text.endswith(ARCHIVES):
        return None
    # Unlike pathlib, these take any string: an unknown `~user`, or one too long to be a path.
    path = os.path.expanduser(text)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        if not Path(path).is_dir():
            return Path(path)
    elif _FILE_NAME.fullmatch(text) or (looks_like_path(text) and not re.search(r"[\s@\[#]", text)):
        return Path(path)
    return None


def _check_spelling(name: str, line: Line) -> None:
    """A mistyped core package would go unpinned in silence. Files have been through pip."""
    meant = ["torch"] if name == "pytorch" else difflib.get_close_matches(name, CORE, 1, 0.88)
    if meant and name not in CORE:
        raise line.error(
            f"Did you mean '{meant[0]}' in '{line.shown}'? If not, give the pins in a file."
        )


def _check_agreement(new: Requirement, line: Line, earlier: dict[Line, Requirement]) -> None:
    if len(earlier) >= MAX_MENTIONS:
        raise line.error(f"{new.name} is pinned over {MAX_MENTIONS} times. Pin it once.")
    if not _satisfiable([new]):
        raise line.error(f"No version meets '{line.shown}'. Correct its bounds.")
    agreed = [new]
    for other, requirement in earlier.items():
        agreed.append(requirement)
        if not _satisfiable(agreed):
            place = f" on line {other.number}" if other.file else ""
            if other.file and other.file != line.file:
                place += f" of {other.file}"
            raise line.error(f"'{line.shown}' contradicts '{other.shown}'{place}. Keep one.")


def _satisfiable(requirements: Sequence[Requirement]) -> bool:
    """False only where it is certain. The resolver has the last word on the rest."""
    urls = {requirement.url for requirement in requirements if requirement.url}
    bounds = _bounds(requirements)
    exact = _exact(bounds)
    if urls:
        return len(urls) == 1 and exact is None
    if exact:
        return exact.operator == "===" or all(b.contains(exact.version, True) for b in bounds)
    edges = [bound.version.removesuffix(".*") for bound in bounds]
    if not all(re.fullmatch(r"\d+(\.\d+){0,3}", edge) for edge in edges):
        return True
    # If any version is allowed, then so is one at an edge, just above an edge, or below them all.
    just_above = [f"{edge}{'.0' * (4 - edge.count('.'))}.1" for edge in edges]
    next_up = [re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), edge) for edge in edges]
    return any(
        all(bound.contains(version) for bound in bounds)
        for version in ("0", *edges, *just_above, *next_up)
    )


def _bounds(requirements: Sequence[Requirement]) -> list[Specifier]:
    bounds = {_loosened(bound) for requirement in requirements for bound in requirement.specifier}
    # Lower bounds first, as people write them.
    return sorted(bounds, key=lambda bound: (bound.operator[0] in "<!", str(bound)))


def _loosened(bound: Specifier) -> Specifier:
    """`===` differs from `==` only for versions that do not follow the standard."""
    if bound.operator in {"==", "==="}:
        try:
            return Specifier(f"=={Version(bound.version)}")
        except InvalidVersion:
            pass
    return bound


def _exact(bounds: Sequence[Specifier]) -> Specifier | None:
    exact = [b for b in bounds if b.operator in {"==", "==="} and "*" not in b.version]
    # `2.3.1+cu121` meets `==2.3.1`, but not the other way round.
    return max(exact, key=lambda bound: "+" in bound.version, default=None)


def _joined(name: str, requirements: Sequence[Requirement]) -> str:
    extras = sorted({canonicalize_name(extra) for each in requirements for extra in each.extras})
    head = f"{name}[{','.join(extras)}]" if extras else name
    if url := next((requirement.url for requirement in requirements if requirement.url), None):
        return f"{head} @ {url}"
    bounds = _bounds(requirements)
    return head + str(_exact(bounds) or ",".join(map(str, bounds)))
