"""ORPO and CPO add EOS to an answer that its chat template has ended with EOS and a newline.

The added one is dropped where only white space parts it from the template's. A template that ends
in another token keeps it. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared import second_eos
from trl_compat.fixes._shared.trainer_paths import on_trainer

_SIDES = [
    (f"{side}_input_ids", f"{side}_attention_mask", f"{side}_labels")
    for side in ("chosen", "rejected")
]


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    second_eos.drop(trainer, _SIDES)


def _homes(name: str) -> dict[str, str]:
    trainer = f"{name}_trainer:{name.upper()}Trainer"
    return {"trl<0.26": f"trl.trainer.{trainer}", "trl>=0.26": f"trl.experimental.{name}.{trainer}"}


FIX = Fix(
    "orpo-double-eos",
    when="trl>=0.12",
    wraps=tuple(
        wrap
        for name in ("orpo", "cpo")
        for wrap in on_trainer(_homes(name), "__init__", _init, takes=("processing_class",))
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
