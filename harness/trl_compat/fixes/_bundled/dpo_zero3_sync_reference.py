"""Under ZeRO-3, `sync_ref_model` gathers the trained weights, and not the reference's.

Each weight is now gathered with its counterpart, one pair at a time. Needless from trl 0.10.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed


def _blend(model: Any, reference: Any, alpha: float) -> None:
    import deepspeed

    for trained, frozen in zip(model.parameters(), reference.parameters()):
        with deepspeed.zero.GatheredParameters([trained, frozen], modifier_rank=0):
            frozen.data.lerp_(trained.data.to(frozen.dtype), alpha)


def _on_step_end(original: Callable[..., Any], callback: Any, *args: Any, **kwargs: Any) -> Any:
    reference = callback.ref_model
    if reference is None or not hasattr(next(reference.parameters()), "ds_id"):
        return original(callback, *args, **kwargs)
    with shadowed(callback, "sync_target_model", _blend):
        return original(callback, *args, **kwargs)


FIX = Fix(
    "dpo-zero3-sync-reference",
    when="trl>=0.9,<0.10",
    wraps=(Wrap("trl.trainer.utils:SyncRefModelCallback.on_step_end", _on_step_end),),
)
