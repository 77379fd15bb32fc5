"""A plan for a stack, and the stack that it resolves to."""

from __future__ import annotations

import hashlib
import json
import re

import msgspec

#: The packages that a stack is about, in the order in which they are shown.
CORE = ("trl", "transformers", "accelerate", "peft", "datasets", "torch", "wandb")
#: A package's name, as a regular expression.
NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"


def digest(*parts: object) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """Pins, a Python and a date: all that decides a stack. Made offline, before resolving."""

    #: Requirements with normalised names and no markers, such as `trl==0.9.6` or `trl @ file:///src`.
    pins: tuple[str, ...]
    #: `3.11`.
    python: str
    #: Releases uploaded after this UTC timestamp are ignored: `2024-01-15T00:00:00Z`.
    as_of: str
    #: The same for packages that only the harness needs: the date of the pins themselves.
    pins_date: str
    #: Pins that a profile adds to keep the number of builds low, such as `torch==2.5.1`.
    held: tuple[str, ...] = ()
    #: From a profile's axes, where pins that contradict each other are to be expected.
    in_grid: bool = False
    #: Normalised names of packages to install although the core ones do not need them.
    include: tuple[str, ...] = ()
    #: Packages that a mode or a case needs. They are fitted to the rest, as of `pins_date`.
    joined: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        parts = (sorted(self.pins + self.held), self.python, self.as_of, self.pins_date)
        if self.joined:
            return digest(*parts, sorted(self.include), sorted(self.joined))
        return digest(*parts, sorted(self.include)) if self.include else digest(*parts)

    @property
    def label(self) -> str:
        return " ".join(self.pins)

    @property
    def exact(self) -> dict[str, str]:
        """Name to version, for what is pinned or held to one version."""
        bare = (re.sub(r"\[.*\]", "", pin) for pin in self.held + self.pins if " @ " not in pin)
        pairs = (pin.partition("==") for pin in bare)
        return {
            name: version.lstrip("=")
            for name, _, version in pairs
            if version and not {"*", ","} & set(name + version)
        }


class Stack(msgspec.Struct, frozen=True, omit_defaults=True):
    """A Python version and the exact version of every package."""

    python: str
    #: Normalised name to version.
    packages: dict[str, str]
    #: For git, path and editable installs: name to `URL@commit` or `URL#content=HASH`.
    sources: dict[str, str] = {}

    @property
    def id(self) -> str:
        return digest(self.python, self.packages, self.sources)
