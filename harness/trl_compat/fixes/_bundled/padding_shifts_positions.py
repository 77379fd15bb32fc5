"""Online DPO, GRPO and RLOO give no positions to a model that scores prompts padded on the left.

A model with a table of learned positions named `wpe` (GPT-2, GPT-Neo, StarCoder) now gets those
that `generate` gives it. Other models are left alone. No release cures it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.trainer_paths import GRPO, ONLINE_DPO, RLOO, on_trainer


def _with_positions(_module: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    ids, mask = given[0] if given else named.get("input_ids"), named.get("attention_mask")
    # A mask of another shape also covers a cache or a learnt prompt.
    if (
        named.get("position_ids") is not None
        or ids is None
        or mask is None
        or mask.shape != ids.shape
    ):
        return None
    return given, {**named, "position_ids": (mask.long().cumsum(-1) - 1).clamp(min=0)}


def _step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    with contextlib.ExitStack() as hooks:
        for model in (trainer.model, trainer.ref_model):
            for part in _learning_positions(model):
                hooks.enter_context(
                    part.register_forward_pre_hook(_with_positions, with_kwargs=True)
                )
        return original(trainer, *args, **kwargs)


def _learning_positions(model: Any) -> list[Any]:
    return [] if model is None else [one for one in model.modules() if "wpe" in one._modules]


_GROUPED = {"trl>=0.14": GRPO, "trl>=0.22": RLOO}
FIX = Fix(
    "padding-shifts-positions",
    when="trl>=0.10",
    wraps=(
        *on_trainer({**ONLINE_DPO, **_GROUPED}, "training_step", _step, takes=("inputs",)),
        *on_trainer(_GROUPED, "prediction_step", _step, takes=("inputs",)),
    ),
    numerics=True,
)
