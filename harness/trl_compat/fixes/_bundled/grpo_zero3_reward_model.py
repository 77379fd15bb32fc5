"""Under ZeRO-3, GRPO runs a reward model that was split up as it loaded, with no engine.

It now gets one, which gathers each layer as it runs. Needless from trl 0.17.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import GRPO


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    from transformers import PreTrainedModel
    from trl.models.utils import prepare_deepspeed

    original(trainer, *args, **kwargs)
    models = {id(one): one for one in trainer.reward_funcs if isinstance(one, PreTrainedModel)}
    # An engine works through hooks on its model. The trainer keeps the model, to read its config.
    trainer._trl_compat_reward_engines = [
        prepare_deepspeed(model, trainer.accelerator)
        for model in models.values()
        if any(hasattr(weight, "ds_id") for weight in model.parameters())
        and not model._forward_pre_hooks  # Or the user has given it an engine.
    ]


FIX = Fix(
    "grpo-zero3-reward-model", when="trl>=0.15,<0.17", wraps=(Wrap(f"{GRPO}.__init__", _init),)
)
