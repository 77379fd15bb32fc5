"""OnlineDPOTrainer gives its accelerator to a `prepare_deepspeed` that wants a batch size.

Such a call now goes to trl's other function of that name. Needless from trl 0.24.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _prepare(original: Callable[..., Any], model: Any, second: Any, *rest: Any) -> Any:
    from trl.models.utils import prepare_deepspeed

    if isinstance(second, int):
        return original(model, second, *rest)
    return prepare_deepspeed(model, second)


FIX = Fix(
    "online-dpo-deepspeed-reward",
    when="trl>=0.23,<0.24",
    wraps=(Wrap("trl.trainer.online_dpo_trainer:prepare_deepspeed", _prepare, takes=("model",)),),
)
