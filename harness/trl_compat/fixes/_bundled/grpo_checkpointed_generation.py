"""GRPO generates with gradient checkpointing on, under which the layers drop their cache.

Checkpointing is now off while it generates, and comes back as it was. Needless from trl 0.22.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed


@contextlib.contextmanager
def _for_generation(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
    with original(*args, **kwargs) as model, contextlib.ExitStack() as turned_off:
        # By each module's flag: `gradient_checkpointing_enable` would forget the user's options.
        for module in model.modules():
            if vars(module).get("gradient_checkpointing"):
                turned_off.enter_context(shadowed(module, "gradient_checkpointing", False))
        yield model


FIX = Fix(
    "grpo-checkpointed-generation",
    when="trl>=0.14,<0.22 transformers>=4.53",
    wraps=(Wrap("trl.trainer.grpo_trainer:unwrap_model_for_generation", _for_generation),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
