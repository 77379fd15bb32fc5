"""Under FSDP2, trl wraps the reference model in FSDP1, with settings that only FSDP2 takes.

accelerate now shards it, layer by layer as it does the trained model. Needless from trl 0.29.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _prepare(original: Callable[..., Any], model: Any, accelerator: Any) -> Any:
    if accelerator.state.fsdp_plugin.fsdp_version != 2:
        return original(model, accelerator)
    from accelerate.utils import fsdp2_prepare_model

    return fsdp2_prepare_model(accelerator, model).eval()


FIX = Fix(
    "dpo-fsdp2-reference",
    when="trl>=0.16,<0.29 accelerate>=1.6",
    wraps=(Wrap("trl.models.utils:prepare_fsdp", _prepare, takes=("model", "accelerator")),),
)
