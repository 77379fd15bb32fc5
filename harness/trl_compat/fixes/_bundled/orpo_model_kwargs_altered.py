"""ORPO, CPO and OnlineDPO write their defaults into the user's `model_init_kwargs`.

They now get a copy while they are built. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, argument
from trl_compat.fixes._shared.trainer_paths import on_each

_HOMES = [
    f"trl.experimental.{name}.{name}_trainer:{stem}Trainer"
    for name, stem in (("orpo", "ORPO"), ("cpo", "CPO"), ("online_dpo", "OnlineDPO"))
]


def _init(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    config = argument(original, "args", *args, **kwargs)
    given = getattr(config, "model_init_kwargs", None)
    if not isinstance(given, dict):
        return original(*args, **kwargs)
    config.model_init_kwargs = dict(given)
    try:
        return original(*args, **kwargs)
    finally:
        config.model_init_kwargs = given


FIX = Fix(
    "orpo-model-kwargs-altered",
    when="trl>=0.26",
    wraps=on_each(_HOMES, "__init__", _init, takes=("args",)),
)
