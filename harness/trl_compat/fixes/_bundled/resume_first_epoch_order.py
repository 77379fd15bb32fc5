"""The loader that skips the batches done before a checkpoint starts over at epoch 0.

It is now told the epoch of the loader that it stands in for. Needless from transformers 5 or
accelerate 1.15.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _skip(original: Callable[..., Any], dataloader: Any, *args: Any, **kwargs: Any) -> Any:
    skipping = original(dataloader, *args, **kwargs)
    epoch = getattr(dataloader, "iteration", None)
    if epoch is not None and hasattr(skipping, "set_epoch"):
        skipping.set_epoch(epoch)
    return skipping


FIX = Fix(
    "resume-first-epoch-order",
    when="transformers<5 accelerate>=1.7,<1.15",
    wraps=(Wrap("transformers.trainer:skip_first_batches", _skip, takes=("dataloader",)),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
