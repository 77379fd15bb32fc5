"""Under FSDP2 with LoRA, SFT's chunked loss multiplies by an output layer that is still sharded.

A frozen one is now gathered once a batch. Needless from trl 1.7.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _whole(weight: Any) -> Any:
    # FSDP2 would not average the gradient of a trained weight that it has not gathered itself.
    sharded_and_frozen = hasattr(weight, "full_tensor") and not weight.requires_grad
    return weight.full_tensor() if sharded_and_frozen else weight


def _loss(
    original: Callable[..., Any], hidden_states: Any, lm_head_weight: Any, *args: Any, **kwargs: Any
) -> Any:
    if "lm_head_bias" in kwargs:
        kwargs["lm_head_bias"] = _whole(kwargs["lm_head_bias"])
    return original(hidden_states, _whole(lm_head_weight), *args, **kwargs)


FIX = Fix(
    "sft-fsdp-lora-chunked-loss",
    when="trl>=1.4,<1.7 accelerate>=1.14",
    wraps=(
        Wrap(
            "trl.trainer.sft_trainer:_chunked_cross_entropy_loss",
            _loss,
            takes=("hidden_states", "lm_head_weight"),
        ),
    ),
)
