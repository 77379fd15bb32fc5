"""Runs a method of the PPO trainer with its model taken out of the DDP wrapper."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._fix import Wrap
from trl_compat.fixes._homes import PPO, on_trainer


def _unwrapped(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    from torch.nn.parallel import DistributedDataParallel

    wrapper = trainer.model
    if trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
        # Each rank's inner module holds only a shard of the weights.
        warnings.warn("trl-compat: the PPO fixes stand down under FSDP and DeepSpeed", stacklevel=2)
    elif isinstance(wrapper, DistributedDataParallel):
        trainer.model = wrapper.module
        try:
            return original(trainer, *args, **kwargs)
        finally:
            trainer.model = wrapper
    return original(trainer, *args, **kwargs)


def without_ddp(method: str) -> tuple[Wrap, ...]:
    return on_trainer(PPO, method, _unwrapped)
