"""DeepSpeed divides gradients by the accumulation steps, even when it is told not to.

Its hook now passes them on unchanged during such a backward pass. Needless from deepspeed 0.18.4.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed

_ENGINE = "deepspeed.runtime.engine:DeepSpeedEngine"
_UNSCALED = "_trl_compat_unscaled"


def _backward(original: Callable[..., Any], engine: Any, *args: Any, **kwargs: Any) -> Any:
    scales = kwargs.get("scale_wrt_gas", args[2] if len(args) > 2 else True)
    with shadowed(engine, _UNSCALED, not scales):
        return original(engine, *args, **kwargs)


def _hook(original: Callable[..., Any], engine: Any, grad: Any) -> Any:
    return grad if vars(engine).get(_UNSCALED) else original(engine, grad)


FIX = Fix(
    "deepspeed-scale-ignored",
    when="deepspeed==0.18.3",
    wraps=(
        Wrap(f"{_ENGINE}.backward", _backward),
        Wrap(f"{_ENGINE}._backward_prologue_per_tensor", _hook, takes=("grad",)),
    ),
    numerics=True,
    measured_under=("DeepSpeed",),
)
