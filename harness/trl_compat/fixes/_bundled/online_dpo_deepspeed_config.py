"""Before it generates, OnlineDPOTrainer takes DeepSpeed's config for the model's.

The engine now shows the model's config during that call. It is still the engine that is passed on,
since ZeRO-3's hooks are found through it. Needless from trl 0.17.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.trainer_paths import ONLINE_DPO, on_trainer


def _generate(original: Callable[..., Any], trainer: Any, model: Any, prompts: Any) -> Any:
    if not (trainer.is_deepspeed_enabled and isinstance(model.config, dict)):
        return original(trainer, model, prompts)
    with shadowed(model, "config", model.module.config):
        return original(trainer, model, prompts)


FIX = Fix(
    "online-dpo-deepspeed-config",
    when="trl>=0.14,<0.17",
    wraps=on_trainer(ONLINE_DPO, "_generate", _generate, takes=("model", "prompts")),
)
