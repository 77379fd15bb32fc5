"""ORPO's language-model loss takes in the padding of the chosen texts.

It is now the mean over their real tokens. Needless from trl 0.9.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _forward(original: Callable[..., Any], trainer: Any, model: Any, batch: Any) -> Any:
    from torch.nn.functional import cross_entropy

    found = original(trainer, model, batch)
    if trainer.is_encoder_decoder:  # Its labels are masked.
        return found
    chosen_logits = found[2]
    targets, real = (
        batch[f"chosen_{name}"][:, 1:].to(chosen_logits.device)
        for name in ("input_ids", "attention_mask")
    )
    predictions = chosen_logits[:, : targets.shape[1]]
    return (*found[:4], cross_entropy(predictions[real.bool()], targets[real.bool()]))


FIX = Fix(
    "orpo-padding-trained",
    when="trl>=0.8.2,<0.9",
    wraps=(
        Wrap(
            "trl.trainer.orpo_trainer:ORPOTrainer.concatenated_forward", _forward, takes=("batch",)
        ),
    ),
    numerics=True,
)
