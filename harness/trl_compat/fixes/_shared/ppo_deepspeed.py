"""Has PPO save its policy from DeepSpeed's engine, which holds the value model too."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._shared.override import shadowed

_PREFIX = "policy."
_GATHER = "_zero3_consolidated_16bit_state_dict"


def save_model(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for PPO's `save_model`, which puts the bare policy in the engine's place."""
    if not trainer.is_deepspeed_enabled:
        return original(trainer, *args, **kwargs)
    from transformers import Trainer

    engine = trainer.model
    # Trainer saves through these. PPO sets them as it starts to train, and in trl 0.10 never.
    trainer.deepspeed = trainer.model_wrapped = engine
    # Under ZeRO-3 every rank takes part in this, and only rank 0 is given the weights.
    both = trainer.accelerator.get_state_dict(engine) or {}
    weights = {name[len(_PREFIX) :]: both[name] for name in both if name.startswith(_PREFIX)}
    with contextlib.ExitStack() as held:
        held.enter_context(shadowed(trainer, "model", engine.policy))
        held.enter_context(shadowed(trainer.accelerator, "get_state_dict", lambda *_: weights))
        # With an adapter under ZeRO-3, transformers 5 asks the engine itself.
        held.enter_context(shadowed(engine, _GATHER, lambda **_: weights))
        return Trainer.save_model(trainer, *args, **kwargs)
