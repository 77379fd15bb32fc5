"""Trainer and DeepSpeed each divide DPO's loss by the accumulation steps.

DeepSpeed now leaves a loss as it is where Trainer has divided it. Needless from transformers 4.49.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.deepspeed_scale import divided_once, trainer_divides
from trl_compat.fixes._shared.trainer_paths import in_trl_trainer, on_each

_COUNT = "num_items_in_batch"


def _step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    count = args[2] if len(args) > 2 else kwargs.get(_COUNT)
    return divided_once(
        trainer, lambda: original(trainer, *args, **kwargs), lambda: trainer_divides(trainer, count)
    )


FIX = Fix(
    "dpo-deepspeed-accumulation",
    when="trl>=0.12 transformers==4.48.0 | trl>=0.14 transformers>=4.48.1,<4.49",
    wraps=on_each(in_trl_trainer("DPO", "KTO", "CPO", "GRPO"), "training_step", _step),
    numerics=True,
    measured_under=("DeepSpeed",),
)
