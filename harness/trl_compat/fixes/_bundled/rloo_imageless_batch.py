"""RLOO and GRPO hand the model an empty tensor of pixels for a batch of text-only rows.

The model now gets no image inputs for such a batch, as in a dataset without images. Its image
encoder then has no gradient, so DDP needs `ddp_find_unused_parameters=True`. It stands down under
FSDP and DeepSpeed, where the other ranks would wait for that encoder. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.trainer_paths import GRPO, RLOO, on_each

_OF_IMAGES = (
    "pixel_values",
    "pixel_attention_mask",
    "image_grid_thw",
    "image_position_ids",
    "image_sizes",
    "spatial_shapes",
)


def _without_images(_module: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    pixels = named.get("pixel_values")
    if pixels is None or len(pixels):
        return None
    return given, {name: value for name, value in named.items() if name not in _OF_IMAGES}


def _log_probs(
    original: Callable[..., Any], trainer: Any, model: Any, *args: Any, **kwargs: Any
) -> Any:
    if kwargs.get("pixel_values") is None:
        return original(trainer, model, *args, **kwargs)
    with model.register_forward_pre_hook(_without_images, with_kwargs=True):
        return original(trainer, model, *args, **kwargs)


FIX = Fix(
    "rloo-imageless-batch",
    when="trl>=0.24 transformers>=4.57",
    wraps=on_each(
        (GRPO, RLOO), "_get_per_token_logps_and_entropies", _log_probs, takes=("pixel_values",)
    ),
    ddp_at_most=True,
)
