"""Has PPO save its policy from DeepSpeed's engine, which holds the value model too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._shared.override import shadowed

_PREFIX = "policy."


def save_model(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for PPO's `save_model`, which puts the bare policy in the engine's place."""
    if not trainer.is_deepspeed_enabled:
        return original(trainer, *args, **kwargs)
    engine, get_state_dict = trainer.model, trainer.accelerator.get_state_dict
    # Trainer saves through these. PPO sets them as it starts to train, and in trl 0.10 never.
    trainer.deepspeed = trainer.model_wrapped = engine
    if not engine.zero_optimization_partition_weights():
        return original(trainer, *args, **kwargs)

    def of_the_policy(*_: Any, **__: Any) -> dict[str, Any]:
        both = get_state_dict(engine) or {}  # Only rank 0 is given the weights.
        return {name[len(_PREFIX) :]: both[name] for name in both if name.startswith(_PREFIX)}

    with shadowed(trainer.accelerator, "get_state_dict", of_the_policy):
        return original(trainer, *args, **kwargs)
