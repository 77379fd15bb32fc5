"""GRPO gives its model and its reference no attention mask when it scores completions.

They now get one that hides the pad tokens before each prompt. Where the pad token is also what a
prompt begins with, that is hidden too. Needless from trl 0.15.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import GRPO


def _loss(original: Callable[..., Any], trainer: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    def with_mask(_module: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        # `generate` passes only keyword arguments, and is left alone.
        if len(given) != 1 or "attention_mask" in named:
            return None
        begun = (given[0] != trainer.processing_class.pad_token_id).cumsum(-1) > 0
        return given, {**named, "attention_mask": begun.long()}

    with contextlib.ExitStack() as hooks:
        for scorer in (model, trainer.ref_model):
            if scorer is not None:
                hooks.enter_context(scorer.register_forward_pre_hook(with_mask, with_kwargs=True))
        return original(trainer, model, *args, **kwargs)


FIX = Fix(
    "grpo-padding-attended",
    when="trl>=0.14,<0.15",
    wraps=(Wrap(f"{GRPO}.compute_loss", _loss, takes=("model",)),),
    numerics=True,
)
