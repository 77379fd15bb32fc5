"""With left padding, SFT trains the last position of padding to predict the row's first token.

That token's label is now masked. Collators other than the plain language-model one are left alone.
Needless from trl 0.16.1, which always pads on the right.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared import labels
from trl_compat.fixes._shared.token_count import IGNORED
from trl_compat.fixes._shared.trainer_paths import SFT


def _none_after_padding(batch: Any, _: Any) -> Any:
    kept = batch["labels"].clone()
    kept[..., 1:].masked_fill_(batch["attention_mask"][..., :-1] == 0, IGNORED)
    return kept


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    labels.correct(trainer, _none_after_padding)


FIX = Fix(
    "sft-padding-predicts",
    when="trl<0.16.1",
    wraps=(Wrap(f"{SFT}.__init__", _init, takes=("data_collator",)),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
