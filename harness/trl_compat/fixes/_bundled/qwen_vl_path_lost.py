"""A Qwen2-VL model forgets where it was loaded from, so GRPO and RLOO cannot load its reference.

Its config stores the path on itself and reads it from its text part, which now gets it too.
Needless from transformers 4.57.6.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap

_CONFIGS = [
    f"transformers.models.{name}.configuration_{name}:{stem}Config"
    for name, stem in (("qwen2_vl", "Qwen2VL"), ("qwen2_5_vl", "Qwen2_5_VL"))
]


def _set(original: Callable[..., None], config: Any, key: str, value: Any) -> None:
    original(config, key, value)
    text = object.__getattribute__(config, "__dict__").get("text_config")
    if key == "_name_or_path" and text is not None:
        text._name_or_path = value


FIX = Fix(
    "qwen-vl-path-lost",
    when="trl>=0.20 transformers>=4.57.5,<4.57.6",
    wraps=tuple(Wrap(f"{config}.__setattr__", _set, takes=("key", "value")) for config in _CONFIGS),
)
