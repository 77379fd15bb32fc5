"""Where each trainer lives and what it calls its options: all drift in upstream's API ends here."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trl_compat.model import trainers as table
from trl_compat.model.ranges import Ranges, installed
from trl_compat.model.trainers import TRAINERS

#: These three never grow, so that no contract meets a trainer that its author did not know.
NAMES = table.COMMON
ONLINE = tuple(name for name in table.ONLINE if name in NAMES)
OFFLINE = tuple(name for name in table.OFFLINE if name in NAMES)
#: These hold the rare trainers too, and any that is added later.
ALL, ALL_ONLINE, ALL_OFFLINE = table.NAMES, table.ONLINE, table.OFFLINE

#: The name that cases use, and every name that the option has had. The first one taken is used.
_SPELLINGS = {
    "args": ("args", "config"),
    "eval_strategy": ("eval_strategy", "evaluation_strategy"),
    "max_length": ("max_length", "max_seq_length"),
    "max_new_tokens": ("max_new_tokens", "max_completion_length", "response_length"),
    "model": ("model", "policy"),
    "num_generations": ("num_generations", "rloo_k"),
    "ref_model": ("ref_model", "ref_policy"),
    "reward_model": ("reward_funcs", "reward_model"),
    "reward_tokenizer": ("reward_processing_classes", "reward_processing_class"),
    "tokenizer": ("processing_class", "tokenizer"),
}


class UnknownOptionError(TypeError):
    """Dropping an option in silence could drop a bug's trigger, and turn the bug into a pass."""


@dataclasses.dataclass(frozen=True)
class Api:
    """One trainer, as this stack has it."""

    trainer: Any
    config: Any

    @functools.cached_property
    def _fields(self) -> set[str]:
        return {field.name for field in dataclasses.fields(self.config) if field.init}

    @functools.cached_property
    def _parameters(self) -> set[str]:
        # A trainer that has moved leaves behind a subclass which only passes its arguments on.
        for cls in self.trainer.__mro__:
            named = inspect.signature(cls.__init__).parameters
            if "train_dataset" in named:
                return set(named)
        raise TypeError(f"{self.trainer.__name__} takes no train_dataset")

    @property
    def options(self) -> set[str]:
        return self._fields | self._parameters

    def _spelling(self, option: str) -> str | None:
        taken = self.options
        return next((name for name in _SPELLINGS.get(option, (option,)) if name in taken), None)

    def takes(self, option: str) -> bool:
        return self._spelling(option) is not None

    def build(self, options: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
        """A trainer with all of `options`, and those of `defaults` that this release knows."""
        for option in options:
            if not self.takes(option):
                raise UnknownOptionError(
                    f"Neither {self.trainer.__name__} nor {self.config.__name__} takes '{option}' "
                    f"in this stack. If that is expected, declare needs=[Option('{option}')]."
                )
        for_config, for_trainer = {}, {}
        for option, value in {**defaults, **options}.items():
            name = self._spelling(option)
            # Some configs have a `judge` too, but it is only a name for the example scripts.
            if name in self._fields and not (option == "judge" and name in self._parameters):
                for_config[name] = value
            elif name is not None:
                for_trainer[name] = value
        return self.trainer(
            **{str(self._spelling("args")): self.config(**for_config)}, **for_trainer
        )


@functools.cache
def home(name: str) -> tuple[str, str] | None:
    """A trainer's module and the stem of its class names, found without importing trl."""
    stem, file = TRAINERS[name].stem, name.replace("-", "_")
    if name == "ppo" and Ranges("trl<0.12").hold(installed(["trl"])):
        # Until then `PPOTrainer` was a loop that the user steps by hand, and this one had a suffix.
        stem, file = "PPOv2", "ppov2"
    spec = importlib.util.find_spec("trl")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'trl'", name="trl")
    for package in ("trainer", f"experimental/{file}"):
        if (Path(spec.origin).parent / package / f"{file}_trainer.py").exists():
            return f"trl.{package.replace('/', '.')}.{file}_trainer", stem
    return None


@functools.cache
def load(name: str) -> Api:
    found = home(name)
    if found is None:
        raise LookupError(f"This trl has no {name} trainer. Declare trainer='{name}' on the case.")
    path, stem = found
    module = importlib.import_module(path)
    trainer = getattr(module, f"{stem}Trainer")
    config_path = path.removesuffix("_trainer") + "_config"
    if importlib.util.find_spec(config_path):
        module = importlib.import_module(config_path)
    plain = importlib.import_module("transformers").TrainingArguments
    return Api(trainer, getattr(module, f"{stem}Config", plain))
