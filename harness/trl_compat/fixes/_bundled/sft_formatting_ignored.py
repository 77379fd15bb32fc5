"""SFT drops the result of `formatting_func` if the dataset has `messages` or a `prompt` column.

Those columns are renamed while the dataset is prepared, and the function still sees their own
names. A run that asks for a completion-only or assistant-only loss needs them, and is left alone.
No release cures it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import SFT

#: The columns by which trl tells a dataset's type.
_TELLING = ("messages", "conversations", "prompt", "completion", "chosen", "rejected")
_MASKS = ("completion_only_loss", "assistant_only_loss")


def _with_own_names(function: Callable[[Any], Any], names: Mapping[str, str], row: Any) -> Any:
    return function({names.get(column, column): row[column] for column in row})


def _prepare(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    import inspect

    import datasets

    call = inspect.signature(original).bind(*args, **kwargs)
    dataset, function, config = (call.arguments[n] for n in ("dataset", "formatting_func", "args"))
    if (
        function is None
        or any(getattr(config, mask, False) for mask in _MASKS)
        or not isinstance(dataset, (datasets.Dataset, datasets.IterableDataset))
        # A transform would look for the old names.
        or getattr(dataset, "format", {}).get("type") == "custom"
    ):
        return original(*args, **kwargs)
    columns = dataset.column_names or list(next(iter(dataset), ()))
    renamed = {column: f"unformatted_{column}" for column in _TELLING if column in columns}
    if renamed and "input_ids" not in columns:
        own_names = {new: old for old, new in renamed.items()}
        call.arguments["dataset"] = dataset.rename_columns(renamed)
        call.arguments["formatting_func"] = functools.partial(_with_own_names, function, own_names)
    return original(*call.args, **call.kwargs)


FIX = Fix(
    "sft-formatting-ignored",
    when="trl>=0.15",
    wraps=(
        Wrap(f"{SFT}._prepare_dataset", _prepare, takes=("dataset", "args", "formatting_func")),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
