"""Given a quantised model that has its adapter already, SFTTrainer freezes the adapter too.

What was trainable before the model was prepared is now trainable again. In trl 0.22 and 0.23.0,
that also holds for the other trainers that share the code. Needless from trl 0.23.1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared.trainer_paths import SFT

_TAKES = ("model", "peft_config")


def _prepare(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    model, new_adapter = (argument(original, name, *args, **kwargs) for name in _TAKES)
    if new_adapter is not None:  # It is added after the freezing, and is the one to train.
        return original(*args, **kwargs)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    prepared = original(*args, **kwargs)
    for weight in trained:
        weight.requires_grad_(True)
    return prepared


FIX = Fix(
    "sft-quantised-adapter-frozen",
    when="trl>=0.20,<0.23.1",
    wraps=(
        Wrap(f"{SFT}._prepare_peft_model", _prepare, takes=_TAKES, when="trl<0.22"),
        Wrap("trl.models.utils:prepare_peft_model", _prepare, takes=_TAKES, when="trl>=0.22"),
    ),
)
