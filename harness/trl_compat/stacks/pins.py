"""What a user gives, inline or in a file, as one normalised requirement a package."""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from trl_compat.errors import BadInputError
from trl_compat.stacks.index import scrub
from trl_compat.stacks.mentions import Mentions
from trl_compat.stacks.pin_file import PinFile, StandardInput, at_revision
from trl_compat.stacks.pin_formats import file_items, inline_items
from trl_compat.stacks.plan import check_python
from trl_compat.stacks.project_name import ARCHIVES
from trl_compat.stacks.requirement_line import (
    Item,
    LeftOut,
    Line,
    Python,
    applies,
    looks_like_path,
    parse,
)
from trl_compat.stacks.stack import CORE

MAX_PINS = 10_000

_FILE_NAME = re.compile(r"[^<>=@]*(\.(txt|in|pip|lock|toml|ya?ml|json|cfg)|Pipfile)", re.IGNORECASE)


@dataclass(frozen=True)
class Pins:
    #: In the form of `Plan.pins`. A URL keeps its credentials, so scrub these before showing them.
    requirements: tuple[str, ...]
    #: What has no effect on the stack, fit to show: index options, sources with no known name, and
    #: choices that the input leaves open.
    left_out: tuple[str, ...] = ()
    #: The X.Y that the input states, or nothing. It may be one that no stack can have. A range
    #: states one if it allows no other, or if it rules out the Python that it was read for.
    python: str = ""


def read_pins(argument: str, *, python: str | None = None) -> Pins:
    """Read inline pins, a file, `-` for standard input, or `REV:PATH`.

    Markers are evaluated for `python`. Without it, they are for the Python that the input states,
    or else the running one.
    """
    if python is not None:
        check_python(python)
    file = _as_file(argument)
    items = list(_bounded(file_items(file) if file else inline_items(argument)))
    running = f"{sys.version_info.major}.{sys.version_info.minor}"
    stated = _stated([item for item in items if isinstance(item, Python)], python or running)
    mentions: dict[str, Mentions] = {}
    left_out: list[str] = []
    for item in items:
        if isinstance(item, LeftOut):
            left_out.append(Line(item.text).shown)
        elif isinstance(item, Line) and applies(item, python or stated or running):
            if requirement := parse(item):
                name = canonicalize_name(requirement.name)
                if item.file is None:
                    _check_spelling(name, item)
                mentions.setdefault(name, Mentions(name)).add(item, requirement)
            else:
                left_out.append(item.shown)
    settled = [each.settle() for each in mentions.values()]
    requirements = tuple(pin for pin, _ in settled if pin)
    left_out += [scrub(choice) for _, choice in settled if choice]
    if not requirements:
        cure = "Give pins such as 'trl==0.9.6 transformers==4.42.3', or a requirements file."
        if left_out:
            cure = f"'{left_out[0]}' names no package. Name a source as in 'trl @ PATH_OR_URL'."
        raise BadInputError(f"There are no pins. {cure}", file=str(file) if file else None)
    return Pins(requirements, tuple(dict.fromkeys(left_out)), stated)


def _bounded(items: Iterator[Item]) -> Iterator[Item]:
    for count, item in enumerate(items):
        if count >= MAX_PINS:
            place = item if isinstance(item, Line) else Line("")
            raise place.error(f"There are over {MAX_PINS} pins. Is it the right file?")
        yield item


def _stated(statements: Sequence[Python], python: str) -> str:
    bounds = ",".join(dict.fromkeys(each.bounds for each in statements if each.bounds))
    try:
        allowed = SpecifierSet(bounds)
    except InvalidSpecifier:
        return ""
    patches = {"0", "99", *re.findall(r"3\.\d+\.(\d{1,3})", bounds)}
    minors = [
        minor
        for minor in (range(40) if bounds else ())
        if any(f"3.{minor}.{patch}" in allowed for patch in patches)
    ]
    wanted = int(python.split(".")[1])
    if not minors or (wanted in minors and len(minors) > 1):
        return ""
    return f"3.{min(minors, key=lambda minor: abs(minor - wanted))}"


def _as_file(argument: str) -> PinFile | None:
    """The file of pins that the argument names or is meant to. A folder or a wheel is a pin."""
    text = argument.strip()
    if text == "-":
        return StandardInput()
    if "://" in text or "\n" in text or text.startswith("-") or text.endswith(ARCHIVES):
        return None
    # Unlike pathlib, these take any string: an unknown `~user`, or one too long to be a path.
    path = os.path.expanduser(text)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return None if Path(path).is_dir() else PinFile(Path(path))
    if committed := at_revision(text):
        return committed
    if _FILE_NAME.fullmatch(text) or (looks_like_path(text) and not re.search(r"[\s@\[#]", text)):
        return PinFile(Path(path))
    return None


def _check_spelling(name: str, line: Line) -> None:
    """A mistyped core package would go unpinned in silence. Files have been through pip."""
    meant = ["torch"] if name == "pytorch" else difflib.get_close_matches(name, CORE, 1, 0.88)
    if meant and name not in CORE:
        raise line.error(
            f"Did you mean '{meant[0]}' in '{line.shown}'? If not, give the pins in a file."
        )
