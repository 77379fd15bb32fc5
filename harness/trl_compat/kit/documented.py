"""Needs that are read from what the installed trl says of itself."""

from __future__ import annotations

import dataclasses
import importlib
import importlib.util
import inspect
import re
from typing import Any

from trl_compat.kit import trainers


def trainer_class(trainer: str) -> Any:
    """The class that does the work: a trainer that has moved leaves an empty subclass behind."""
    classes = trainers.load(trainer).trainer.__mro__
    return next(c for c in classes if "train_dataset" in inspect.signature(c.__init__).parameters)


def description(trainer: str, option: str) -> str:
    """An option's type and what the docs say of it, on one line. Empty if there is no such one."""
    cls, parts = trainer_class(trainer), []
    parameter = inspect.signature(cls.__init__).parameters.get(option)
    if parameter:
        entry = re.search(rf"(?ms)^( +){option} \(.*?(?=^\1\w|\Z)", cls.__doc__ or "")
        parts += [str(parameter.annotation), entry[0] if entry else ""]
    for field in dataclasses.fields(trainers.load(trainer).config):
        if field.name == option:
            parts += [str(field.type), field.metadata.get("help", "")]
    return " ".join(" ".join(parts).split())


@dataclasses.dataclass(frozen=True)
class Says:
    """The description of an option matches `pattern`. `feature` names what that promises."""

    option: str
    pattern: str
    feature: str

    def unmet(self, trainer: str) -> str:
        said = re.search(self.pattern, description(trainer, self.option))
        return "" if said else f"the {trainer} trainer does not offer {self.feature}"


def utility(name: str) -> Any:
    """A function or class of trl, from whichever module has it in this release, or None."""
    homes = ("data_utils", "trainer.utils", "chat_template_utils", "trainer.sft_trainer")
    for home in (f"trl.{home}" for home in (*homes, "trainer.dpo_trainer")):
        if importlib.util.find_spec(home) and hasattr(importlib.import_module(home), name):
            return getattr(importlib.import_module(home), name)
    return None


def takes(name: str, parameter: str) -> bool:
    return parameter in inspect.signature(utility(name)).parameters


@dataclasses.dataclass(frozen=True)
class Utility:
    """trl has this function or class, and it takes `parameter` if one is named."""

    name: str
    parameter: str = ""

    def unmet(self, trainer: str) -> str:
        if utility(self.name) is None:
            return f"this trl has no {self.name}"
        taken = not self.parameter or takes(self.name, self.parameter)
        return "" if taken else f"{self.name} takes no {self.parameter}"


#: The names that each packing strategy has had.
_STRATEGIES = {
    "bfd": ("bfd", "ffd"),
    "split": ("bfd_split", "bfd-requeue"),
    "wrapped": ("wrapped",),
}


def packing_strategy(strategy: str) -> dict[str, str] | None:
    """The argument that asks `pack_dataset` for a strategy, or None if it has no such one."""
    pack = utility("pack_dataset")
    if pack is None:
        return None
    if not takes("pack_dataset", "strategy"):
        return {} if strategy == "wrapped" else None
    named = (name for name in _STRATEGIES[strategy] if f'"{name}"' in pack.__doc__)
    return next(({"strategy": name} for name in named), None)


@dataclasses.dataclass(frozen=True)
class Packs:
    strategy: str

    def unmet(self, trainer: str) -> str:
        lacks = packing_strategy(self.strategy) is None
        return f"this trl has no packing strategy like '{self.strategy}'" if lacks else ""


class GivesPositions:
    """SFT numbers the tokens of joined rows for any attention, and not for FlashAttention alone."""

    def unmet(self, trainer: str) -> str:
        flash_only = re.search(
            "return_position_ids=.*flash", inspect.getsource(trainer_class(trainer))
        )
        return "this trl gives position ids only to FlashAttention" if flash_only else ""
