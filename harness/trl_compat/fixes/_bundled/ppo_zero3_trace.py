"""After generating under ZeRO-3, trl restores DeepSpeed's hooks, which renumbers the modules.

They now keep their numbers, by which DeepSpeed's trace of the last pass knows them. Needless from
trl 1.5.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap

#: Where DeepSpeed keeps a module's number: the first from 0.16.4.
_NAMES = ("ds_id", "id")


def _add_hooks(original: Callable[..., Any], model: Any) -> Any:
    attributes = [vars(module) for module in model.modules()]
    numbers = [{name: own[name] for name in _NAMES if name in own} for own in attributes]
    result = original(model)
    for own, before in zip(attributes, numbers):
        own.update(before)
    return result


FIX = Fix(
    "ppo-zero3-trace",
    when="trl>=0.9,<1.5 deepspeed>=0.15.4",
    wraps=(Wrap("trl.models.utils:add_hooks", _add_hooks, takes=("model",)),),
)
