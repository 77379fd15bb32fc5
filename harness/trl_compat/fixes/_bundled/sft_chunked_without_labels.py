"""With label smoothing or a `compute_loss_func`, SFT's default loss crashes.

Both need all the logits, so such a run now gets `loss_type="nll"`, the default until trl 1.7.
Needless from trl 1.15.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared.trainer_paths import SFT


def _init(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    config = argument(original, "args", *args, **kwargs)
    own_loss = argument(original, "compute_loss_func", *args, **kwargs)
    chunked = getattr(config, "loss_type", None) == "chunked_nll"
    if chunked and (own_loss is not None or config.label_smoothing_factor):
        config.loss_type = "nll"
    original(*args, **kwargs)


FIX = Fix(
    "sft-chunked-without-labels",
    when="trl>=1.7,<1.15",
    wraps=(Wrap(f"{SFT}.__init__", _init, takes=("args", "compute_loss_func")),),
)
