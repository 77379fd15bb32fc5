"""OnlineDPOTrainer does not pass Gemma 3 the token types that mark its images.

Generation, the model and the reference now get them, made from the ids as the processor makes them.
Other models are left alone. No release cures it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.trainer_paths import ONLINE_DPO, on_trainer


def _step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    policy = trainer.accelerator.unwrap_model(trainer.model)
    if policy.config.model_type != "gemma3":
        return original(trainer, *args, **kwargs)
    generate = policy.generate

    def with_types(_module: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        ids = given[0] if given else named.get("input_ids")
        if ids is None or "token_type_ids" in named:
            return given, named
        return given, {**named, "token_type_ids": (ids == policy.config.image_token_index).long()}

    def generate_with_types(*given: Any, **named: Any) -> Any:
        return generate(*given, **with_types(policy, given, named)[1])

    with contextlib.ExitStack() as during:
        during.enter_context(shadowed(policy, "generate", generate_with_types))
        for model in (policy, trainer.ref_model):
            if model is not None:
                hook = model.register_forward_pre_hook(with_types, with_kwargs=True, prepend=True)
                during.enter_context(hook)
        return original(trainer, *args, **kwargs)


FIX = Fix(
    "online-dpo-token-types",
    when="trl>=1.16",
    wraps=on_trainer(ONLINE_DPO, "training_step", _step, takes=("inputs",)),
    numerics=True,
    ddp_at_most=True,
)
