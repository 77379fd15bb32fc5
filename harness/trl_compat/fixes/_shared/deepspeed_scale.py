"""Keeps DeepSpeed from dividing by the accumulation steps a loss that is divided already."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._shared.override import shadowed
from trl_compat.model.ranges import Ranges, installed


def trainer_divides(trainer: Any, num_items_in_batch: Any) -> bool:
    """Whether Trainer's step divides the loss before the backward pass, in transformers 4.48."""
    versions = installed(["transformers"])
    if Ranges("transformers==4.48.0").hold(versions):
        return num_items_in_batch is None
    own_mean = not trainer.model_accepts_loss_kwargs and trainer.compute_loss_func is None
    return own_mean and Ranges("transformers>=4.48.1").hold(versions)


def divided_once(trainer: Any, step: Callable[[], Any], is_divided: Callable[[], bool]) -> Any:
    """Take a training step. `is_divided` is asked once the loss has been computed."""
    if not trainer.is_deepspeed_enabled:
        return step()
    backward = trainer.accelerator.backward

    def backward_once(loss: Any, **kwargs: Any) -> Any:
        return backward(loss, **{"scale_wrt_gas": not is_divided(), **kwargs})

    with shadowed(trainer.accelerator, "backward", backward_once):
        return step()
