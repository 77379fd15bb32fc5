"""SFT knows conversations by their column's type, which datasets 4 spells in another way.

A dataset that lacks the column of text is now known by the new spelling. One that has it goes on
training on that text. Needless from trl 0.15.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from trl_compat.fixes._engine.fix import Amend, Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import SFT


def _conversation() -> Any:
    from datasets import List, Value

    return List({"content": Value("string"), "role": Value("string")})


def _known_types(module: ModuleType) -> dict[str, Any]:
    return {"FORMAT_MAPPING": {**module.FORMAT_MAPPING, "chatml": _conversation()}}


def _prepare_dataset(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    import inspect

    from datasets import Dataset
    from trl.extras.dataset_formatting import conversations_formatting_function

    call = inspect.signature(original).bind(*args, **kwargs)
    given = call.arguments
    columns = given["dataset"].features if isinstance(given["dataset"], Dataset) else {}
    chats = [name for name in ("messages", "conversations") if columns.get(name) == _conversation()]
    has_text = {given["dataset_text_field"], "input_ids"} & set(columns)
    if chats and not has_text and given["formatting_func"] is None:
        as_text = conversations_formatting_function(given["processing_class"], chats[0])
        # The chat template writes the special tokens.
        given.update(formatting_func=as_text, add_special_tokens=False)
    return original(*call.args, **call.kwargs)


FIX = Fix(
    "sft-messages-unrecognised",
    when="trl>=0.7.10,<0.15 datasets>=4",
    wraps=(
        # These releases consult the types only if no column of text is named.
        Amend("trl.extras.dataset_formatting", _known_types, when="trl<0.12"),
        Wrap(
            f"{SFT}._prepare_dataset",
            _prepare_dataset,
            takes=("processing_class", "dataset_text_field", "add_special_tokens"),
            when="trl>=0.12",
        ),
    ),
)
