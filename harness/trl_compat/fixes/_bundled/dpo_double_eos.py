"""DPO adds EOS to a completion that its chat template has ended with EOS already.

The added one is dropped where only white space parts it from the template's. A template that ends
in another token keeps it. Needless from trl 0.27.2.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared import second_eos
from trl_compat.fixes._shared.trainer_paths import DPO

_COLUMNS = ("chosen_input_ids", "rejected_input_ids")


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    second_eos.drop(trainer, [(name,) for name in _COLUMNS])


FIX = Fix(
    "dpo-double-eos",
    when="trl>=0.12,<0.27.2",
    wraps=(Wrap(f"{DPO}.__init__", _init, takes=("processing_class",)),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
