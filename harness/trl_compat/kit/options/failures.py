"""Tells a refusal from a failure, and reports the failures of many rows as one."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable, Mapping
from typing import Any

from trl_compat.kit.options.fields import Setting
from trl_compat.model import stacktrace
from trl_compat.model.evidence import WORKS_WITH, Violation

#: The attribute of an exception that holds a violation for each failing set of options.
FAILING_SETS = "failing_sets"

_VALIDATES = re.compile(r"/trl/|/transformers/(training_args|trainer)\.py$")
#: Said of a value that the option's own documentation lists, this is a bug.
_UNKNOWN_VALUE = re.compile(r"^(unknown|invalid)\b", re.IGNORECASE)
#: How messages speak of some settings.
_ALSO_CALLED = {
    "peft_config": "peft|adapter",
    "train_dataset": "dataset",
    "model": "model",
    "gradient_checkpointing_kwargs": "reentrant",
    "per_device_train_batch_size": "batch size",
    "per_device_eval_batch_size": "batch size",
    "num_generations": "generations",
    "num_generations_eval": "generations",
    "num_train_epochs": "max_steps",
}


def named_in(error: Exception, setting: Setting) -> bool:
    names = [setting.name.replace("_", "[_ -]"), _ALSO_CALLED.get(setting.name, "")]
    if isinstance(setting.value, str):
        names.append(f"'{re.escape(setting.value)}'")
    pattern = rf"(?<![a-z])({'|'.join(filter(None, names))})(?![a-z])"
    return bool(re.search(pattern, re.sub("(?<=[a-z])(?=[A-Z])", " ", str(error)), re.IGNORECASE))


def is_refusal(error: Exception, row: Iterable[Setting]) -> bool:
    """The trainer's own validation raised it on purpose, and names one of the settings."""
    if type(error) not in (ValueError, NotImplementedError):
        return False
    if _UNKNOWN_VALUE.match(str(error)):
        row = [setting for setting in row if setting.is_guess]
    file, line, _ = stacktrace.frames_of(error)[-1]
    on_purpose = _VALIDATES.search(file) and linecache.getline(file, line).split()[:1] == ["raise"]
    return bool(on_purpose) and any(named_in(error, setting) for setting in row)


def shown(row: Iterable[Setting]) -> str:
    return " and ".join(map(str, sorted(row)))


def note_untried(tiny: Any, reasons: Mapping[str, str]) -> None:
    """Say in the result what was left out, grouped by the reason."""
    for why in dict.fromkeys(reasons.values()):
        tiny.untried.append(f"{', '.join(n for n in reasons if reasons[n] == why)} ({why})")


def raise_all(failed: Mapping[frozenset[Setting], Exception]) -> None:
    """Raise the first error as it is, so that a known bug's signature matches, and name all."""
    rows = sorted(failed, key=lambda row: (len(row), sorted(row)))
    if rows:
        said = {row: f"{type(error).__name__}: {error}" for row, error in failed.items()}
        vars(failed[rows[0]])[FAILING_SETS] = [
            Violation(WORKS_WITH + shown(row), "no error", said[row].splitlines()[0][:300])
            for row in rows
        ]
        raise failed[rows[0]]
