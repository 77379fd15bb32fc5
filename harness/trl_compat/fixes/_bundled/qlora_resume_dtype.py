"""As a QLoRA run resumes, peft casts to float32 the adapter that trl had cast to bf16.

Each trained weight of a quantised model now keeps its dtype. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _load(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    model = trainer.model
    if not any(getattr(model, f"is_loaded_in_{bits}bit", False) for bits in (4, 8)):
        return original(trainer, *args, **kwargs)
    dtypes = {name: one.dtype for name, one in model.named_parameters() if one.requires_grad}
    result = original(trainer, *args, **kwargs)
    for name, weight in model.named_parameters():
        if name in dtypes:
            weight.data = weight.data.to(dtypes[name])
    return result


FIX = Fix(
    "qlora-resume-dtype",
    when="trl>=0.26",
    wraps=(Wrap("transformers.trainer:Trainer._load_from_checkpoint", _load),),
    numerics=True,
)
