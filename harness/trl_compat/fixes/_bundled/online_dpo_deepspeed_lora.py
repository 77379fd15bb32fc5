"""With LoRA, OnlineDPOTrainer has no reference model, and yet hands it to DeepSpeed.

No model now gets no engine. Needless from trl 0.13.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _prepare(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    return None if model is None else original(model, *args, **kwargs)


FIX = Fix(
    "online-dpo-deepspeed-lora",
    when="trl>=0.11,<0.13",
    wraps=(Wrap("trl.trainer.online_dpo_trainer:prepare_deepspeed", _prepare, takes=("model",)),),
)
