"""peft's wrapper for `modules_to_save` passes off the inner module's ZeRO-3 functions as its own.

It now says that it has none, so DeepSpeed gives it some. Needless from deepspeed 0.19.3.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap


def _attribute(original: Callable[..., Any], wrapper: Any, name: str) -> Any:
    if name in ("pre_bwd_fn", "post_bwd_fn"):
        raise AttributeError(name)
    return original(wrapper, name)


FIX = Fix(
    "zero3-saved-modules",
    when="deepspeed>=0.16.5,<0.19.3",
    wraps=(Wrap("peft.utils.other:ModulesToSaveWrapper.__getattr__", _attribute),),
)
