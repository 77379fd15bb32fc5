"""What a case needs of a stack. A stack that lacks it is `unsupported`.

A need is never decided by catching an ImportError: a feature that is there but cannot be imported
is a failure.
"""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from trl_compat.kit import trainers
from trl_compat.model.families import DEFAULT, FAMILIES
from trl_compat.model.ranges import Ranges, installed

_REFUSALS = ("supported", "implemented", "yet supported", "yet implemented")


class CannotRunError(Exception):
    """The stack cannot do this on this device, whatever trl does. The result is `not-run`."""


class Need(Protocol):
    def unmet(self, trainer: str) -> str:
        """What the stack lacks, or nothing."""


@dataclass(frozen=True)
class Package:
    name: str

    def unmet(self, trainer: str) -> str:
        return "" if installed([self.name]) else f"{self.name} is not installed"


@dataclass(frozen=True)
class Without:
    """For a bug that strikes only where this package is not installed."""

    name: str

    def unmet(self, trainer: str) -> str:
        return f"{self.name} is installed" if installed([self.name]) else ""


@dataclass(frozen=True)
class Option:
    """The case's trainer, or its config, takes this option."""

    name: str

    def unmet(self, trainer: str) -> str:
        taken = trainers.load(trainer).takes(self.name)
        return "" if taken else f"the {trainer} trainer has no option {self.name}"


@dataclass(frozen=True)
class Versions:
    """The stack is inside `ranges`. `lacks` is the reason shown for a stack that is not."""

    ranges: str
    lacks: str

    def unmet(self, trainer: str) -> str:
        ranges = Ranges(self.ranges)
        return "" if ranges.hold(installed(ranges.packages)) else self.lacks


class UnsupportedError(Exception):
    """Ends a case as `unsupported`, for a need that shows only once it runs."""


@contextlib.contextmanager
def refusing(feature: str) -> Iterator[None]:
    """If the trainer says in so many words that it does not support the feature, that is a need."""
    try:
        yield
    except (ValueError, NotImplementedError) as error:
        said = str(error)
        if feature in said and any(f"not {word}" in said for word in _REFUSALS):
            raise UnsupportedError(f"the trainer refuses: {said.partition('. ')[0]}") from error
        raise


def lacks_to_build(trainer: str, family: str) -> str:
    """Why this stack cannot build the trainer or the model, or nothing. It imports neither."""
    old_bco = trainer == "bco" and Ranges("trl<0.17").hold(installed(["trl"]))
    if old_bco and not installed(["scikit-learn"]):
        return "scikit-learn is not installed, and BCO needs it until trl 0.17"
    if family == DEFAULT:
        return ""
    spec = importlib.util.find_spec("transformers")
    has = spec and spec.origin and (Path(spec.origin).parent / "models" / family).is_dir()
    return "" if has else f"this transformers has no {FAMILIES[family].stem} model"


def since(feature: str, **releases: str) -> dict[str, list[Need]]:
    """For `needs_of`: the trl release in which each trainer got a feature."""
    return {
        name.replace("_", "-"): [Versions(f"trl>={release}", f"{feature} came with trl {release}")]
        for name, release in releases.items()
    }
