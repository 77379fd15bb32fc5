"""SFT adds no EOS to plain text in a column that is not called `text`.

The column that `dataset_text_field` names now gets it first. Needless from trl 1.15.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import SFT

#: With one of these, trl does not read the column of text.
_OTHER_TYPES = {"input_ids", "messages", "conversations", "prompt"}


def _ended(texts: list[str], column: str, eos: str) -> dict[str, list[str]]:
    return {column: [text if text.endswith(eos) else text + eos for text in texts]}


def _prepare(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    import inspect

    import datasets

    call = inspect.signature(original).bind(*args, **kwargs)
    dataset, processor = call.arguments["dataset"], call.arguments["processing_class"]
    column = call.arguments["args"].dataset_text_field
    eos = getattr(processor, "tokenizer", processor).eos_token
    if (
        column == "text"
        or not eos
        or call.arguments["formatting_func"] is not None
        or not isinstance(dataset, (datasets.Dataset, datasets.IterableDataset))
        or getattr(dataset, "format", {}).get("type") == "custom"
    ):
        return original(*args, **kwargs)
    first: dict[str, Any] = next(iter(dataset), {})
    if isinstance(first.get(column), str) and not _OTHER_TYPES & (first.keys() - {column}):
        ending = {"column": column, "eos": eos}
        call.arguments["dataset"] = dataset.map(
            _ended, input_columns=column, batched=True, fn_kwargs=ending
        )
    return original(*call.args, **call.kwargs)


FIX = Fix(
    "sft-text-field-no-eos",
    when="trl>=0.17,<1.15",
    wraps=(
        Wrap(
            f"{SFT}._prepare_dataset",
            _prepare,
            takes=("dataset", "processing_class", "args", "formatting_func"),
        ),
    ),
    numerics=True,
)
