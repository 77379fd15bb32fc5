"""DeepSpeed divides SFT's loss by the accumulation steps, though it is divided already.

DeepSpeed now leaves a loss as it is if Trainer has divided it, or if transformers' cross-entropy
was seen to divide it by the tokens of the whole update. Any other loss, such as a
`compute_loss_func`, is divided as before. Needless from transformers 4.49.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared.deepspeed_scale import divided_once, trainer_divides
from trl_compat.fixes._shared.trainer_paths import SFT

_COUNT = "num_items_in_batch"
#: Whether the latest cross-entropy of this step was given the tokens of the whole update.
_latest = {"counted": False}


def _cross_entropy(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    _latest["counted"] = argument(original, _COUNT, *args, **kwargs) is not None
    return original(*args, **kwargs)


def _step(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    _latest["counted"] = False
    count = args[2] if len(args) > 2 else kwargs.get(_COUNT)
    return divided_once(
        trainer,
        lambda: original(trainer, *args, **kwargs),
        lambda: _latest["counted"] or trainer_divides(trainer, count),
    )


FIX = Fix(
    "sft-deepspeed-accumulation",
    # 4.47.0 and 4.48.0 keep the count of tokens from the model, so its loss is not divided.
    when="transformers>=4.46.2,<4.49,!=4.47.0,!=4.48.0",
    wraps=(
        Wrap("transformers.loss.loss_utils:fixed_cross_entropy", _cross_entropy, takes=(_COUNT,)),
        Wrap(f"{SFT}.training_step", _step, takes=(_COUNT,)),
    ),
    numerics=True,
    measured_under=("DeepSpeed",),
)
