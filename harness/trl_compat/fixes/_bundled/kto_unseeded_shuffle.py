"""KTOTrainer shuffles its data by `data_seed`, which is unset by default, and not by `seed`.

An unset `data_seed` now stands for `seed`, as transformers documents. Needless from trl 0.12.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared.override import shadowed


def _init(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    config = argument(original, "args", *args, **kwargs)
    if config is None or config.data_seed is not None:
        return original(*args, **kwargs)
    with shadowed(config, "data_seed", config.seed):
        return original(*args, **kwargs)


FIX = Fix(
    "kto-unseeded-shuffle",
    when="trl>=0.8,<0.12",
    wraps=(Wrap("trl.trainer.kto_trainer:KTOTrainer.__init__", _init, takes=("args",)),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
