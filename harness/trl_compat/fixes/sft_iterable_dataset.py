"""SFTTrainer looks through a stream's column names, which are unknown after a `map`.

While it prepares its data, such a stream names the columns of its first row. A stream of prompts
and completions is still refused, since the trainer indexes it. Needless from trl 0.16.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._fix import Fix, Wrap
from trl_compat.fixes._homes import SFT


def _prepare(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    from datasets import IterableDataset

    def column_names(stream: Any) -> list[str]:
        return list(stream.features or next(iter(stream), ()))

    # On the class, since each `map` makes a new stream.
    usual, IterableDataset.column_names = IterableDataset.column_names, property(column_names)
    try:
        return original(*args, **kwargs)
    finally:
        IterableDataset.column_names = usual


FIX = Fix(
    "sft-iterable-dataset",
    when="trl>=0.15,<0.16",
    wraps=(Wrap(f"{SFT}._prepare_dataset", _prepare, takes=("dataset",)),),
)
