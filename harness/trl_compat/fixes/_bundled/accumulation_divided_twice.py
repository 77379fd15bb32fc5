"""Trainer and accelerate each divide the loss by the number of accumulation steps.

During Trainer's own step, accelerate now counts one step, and so divides no more. A subclass with
a step of its own, such as OnlineDPO's, may rely on that division, and keeps it. Needless from
transformers 5.5.4.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    accelerator = trainer.accelerator
    steps, accelerator.gradient_accumulation_steps = accelerator.gradient_accumulation_steps, 1
    try:
        return original(trainer, *args, **kwargs)
    finally:
        accelerator.gradient_accumulation_steps = steps


FIX = Fix(
    "accumulation-divided-twice",
    when="transformers>=5.2,<5.5.4",
    wraps=(Wrap("transformers.trainer:Trainer.training_step", _step),),
    numerics=True,
    measured_under=("FSDP",),
)
