"""Under FSDP2, peft's `generate` bypasses the call at which the outermost weights are gathered.

FSDP2 is now told that `generate` is a forward pass too. Needless from transformers 5.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _unwrap(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if {"FSDPModule", "PeftModel"} <= kinds and not vars(model).get("_trl_compat_generates"):
        from torch.distributed.fsdp import register_fsdp_forward_method

        register_fsdp_forward_method(model, "generate")
        model._trl_compat_generates = True
    return original(model, *args, **kwargs)


FIX = Fix(
    "fsdp2-lora-generation",
    when="trl>=0.14 transformers>=4.52,<5",
    wraps=(Wrap("trl.models.utils:unwrap_model_for_generation", _unwrap, takes=("model",)),),
)
