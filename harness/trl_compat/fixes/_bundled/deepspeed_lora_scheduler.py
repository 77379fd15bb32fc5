"""DeepSpeed drops the optimizer's empty groups after the scheduler has counted them.

They are now dropped before the scheduler is built. Needless from transformers 5.1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _create_scheduler(
    original: Callable[..., Any], trainer: Any, num_training_steps: int, optimizer: Any = None
) -> Any:
    # PPO and RLOO skip Trainer's `__init__`, and build their scheduler before they set this flag.
    if getattr(trainer, "is_deepspeed_enabled", False) and trainer.lr_scheduler is None:
        # The stand-in for an optimizer that DeepSpeed's config names has no groups.
        groups = getattr(optimizer or trainer.optimizer, "param_groups", [])
        groups[:] = [group for group in groups if group["params"]]
    return original(trainer, num_training_steps, optimizer)


FIX = Fix(
    "deepspeed-lora-scheduler",
    when="transformers<5.1 torch>=2.10",
    wraps=(
        Wrap(
            "transformers.trainer:Trainer.create_scheduler",
            _create_scheduler,
            takes=("num_training_steps", "optimizer"),
        ),
    ),
)
