"""After generating, GRPO has `None` for the images of a row without any, and the processor fails.

Such a row now has an empty list again, as in the dataset. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import GRPO


def _generate(
    original: Callable[..., Any], trainer: Any, prompts: Any, *args: Any, **kwargs: Any
) -> Any:
    *others, images, from_tools = original(trainer, prompts, *args, **kwargs)
    if isinstance(images, list) and any(isinstance(row, list) for row in images):
        images = [[] if row is None else row for row in images]
    return (*others, images, from_tools)


FIX = Fix(
    "grpo-imageless-row",
    when="trl>=1.1 transformers>=4.57",
    wraps=(Wrap(f"{GRPO}._generate", _generate, takes=("prompts",)),),
)
