"""Trainer counts each row's first token in SFT's loss, if the model's class is like GPT-2's.

It now counts the labels that are predicted, as it does for other models. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.token_count import count_targets
from trl_compat.fixes._shared.trainer_paths import SFT


def _count(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    if getattr(trainer, "_loss_shifts_labels", True):
        return original(trainer, *args, **kwargs)
    return count_targets(original, trainer, *args, **kwargs)


FIX = Fix(
    "sft-gpt2-token-count",
    when="transformers>=5.10.1",
    wraps=(Wrap(f"{SFT}._get_num_items_in_batch", _count, takes=("batch_samples",)),),
    numerics=True,
)
