"""Lets non-reentrant gradient checkpointing work on frozen weights under ZeRO-3.

After it has recomputed a layer, torch compares the shapes of what the two passes saved. It holds a
frozen weight itself and not a view of it, and by then ZeRO-3 has emptied that weight. ZeRO-3
gathers it again before the backward pass reads it, so only the comparison fails. It is now left
out, for such a model alone.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Wrap


def _skip_the_comparison(model: Any) -> None:
    from transformers.integrations.deepspeed import is_deepspeed_zero3_enabled

    if not is_deepspeed_zero3_enabled() or all(one.requires_grad for one in model.parameters()):
        return
    for module in model.modules():
        options = getattr(vars(module).get("_gradient_checkpointing_func"), "keywords", {})
        if options.get("use_reentrant") is False:
            options.setdefault("determinism_check", "none")


def _enable(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    """Trainer calls this as it starts, and trl after each pass that needs no gradient."""
    result = original(model, *args, **kwargs)
    _skip_the_comparison(model)
    return result


def _train(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """For checkpointing that was turned on before the weights were frozen."""
    _skip_the_comparison(trainer.model)
    return original(trainer, *args, **kwargs)


WRAPS = (
    Wrap("transformers.modeling_utils:PreTrainedModel.gradient_checkpointing_enable", _enable),
    Wrap("transformers.trainer:Trainer.train", _train),
)
