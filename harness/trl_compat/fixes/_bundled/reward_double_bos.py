"""RewardTrainer's tokenizer adds BOS to a conversation whose template has written one already.

The added one is dropped. A template that writes none keeps the tokenizer's, and rows that come
tokenized are left alone. Needless from trl 0.24.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared import tokenized

_SIDES = [(f"input_ids_{side}", f"attention_mask_{side}") for side in ("chosen", "rejected")]


def _starts_twice(bos: int, start: list[int]) -> bool:
    return start[:2] == [bos, bos]


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    given = argument(original, "train_dataset", trainer, *args, **kwargs)
    bos = getattr(trainer.processing_class, "bos_token_id", None)
    if bos is not None and "input_ids_chosen" not in (getattr(given, "column_names", None) or ()):
        twice = functools.partial(_starts_twice, bos)
        extras = [tokenized.ExtraToken(side, last=False, is_in=twice) for side in _SIDES]
        tokenized.drop(trainer, extras)


FIX = Fix(
    "reward-double-bos",
    when="trl>=0.12,<0.24",
    wraps=(
        Wrap("trl.trainer.reward_trainer:RewardTrainer.__init__", _init, takes=("train_dataset",)),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
