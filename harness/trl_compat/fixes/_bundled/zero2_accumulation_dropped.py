"""ZeRO-2 starts the sum of gradients anew at each batch, unless it has a finished sum as well.

While a sum is under way, an empty list now stands in for the finished one, so that DeepSpeed adds
to the sum. Needless from deepspeed 0.18.3.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap

_OPTIMIZER = "deepspeed.runtime.zero.stage_1_and_2:DeepSpeedZeroOptimizer"


def _after_a_batch(original: Callable[..., Any], optimizer: Any) -> Any:
    finished, stand_in = optimizer.averaged_gradients, list[Any]()
    for group, under_way in optimizer.all_grad_tensors.items():
        if under_way is not None and finished.get(group) is None:
            finished[group] = stand_in
    try:
        return original(optimizer)
    finally:
        finished.update({group: None for group in finished if finished[group] is stand_in})


FIX = Fix(
    "zero2-accumulation-dropped",
    when="deepspeed>=0.17.6,<0.18.3",
    wraps=(Wrap(f"{_OPTIMIZER}.independent_gradient_partition_epilogue", _after_a_batch),),
    numerics=True,
    measured_under=("DeepSpeed",),
)
