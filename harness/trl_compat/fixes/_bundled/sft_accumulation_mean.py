"""With gradient accumulation, SFT weighs all batches equally, however few tokens one has.

Each batch is now weighed by its tokens, so that the update and the logged loss are those of one
large batch. Before transformers 4.46 a subclass with a loss or a step of its own is left alone,
with a warning. Needless from transformers 4.46, except in 4.47.0 and 4.48.0.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._bundled import sft_deepspeed_accumulation
from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.token_count import COUNT_TARGETS
from trl_compat.fixes._shared.token_mean import WEIGH_BY_TOKENS
from trl_compat.fixes._shared.trainer_paths import SFT

#: These releases compute `num_items_in_batch` but do not pass it to the model.
_WITHHELD = "transformers==4.47.0 | transformers==4.48.0"


def _step(
    original: Callable[..., Any],
    trainer: Any,
    model: Any,
    inputs: Any,
    num_items_in_batch: Any = None,
) -> Any:
    import inspect

    loss = trainer.compute_loss
    if "num_items_in_batch" not in inspect.signature(loss).parameters:
        return original(trainer, model, inputs, num_items_in_batch)
    told = functools.partial(loss, num_items_in_batch=num_items_in_batch)
    with shadowed(trainer, "compute_loss", told):
        return original(trainer, model, inputs, num_items_in_batch)


FIX = Fix(
    "sft-accumulation-mean",
    when=f"transformers<4.46 | {_WITHHELD}",
    wraps=(
        *WEIGH_BY_TOKENS,
        Wrap(f"{SFT}.training_step", _step, takes=("num_items_in_batch",), when=_WITHHELD),
        # DeepSpeed would divide such a loss again, by the number of batches.
        *(wrap._replace(when=_WITHHELD) for wrap in sft_deepspeed_accumulation.FIX.wraps),
        *COUNT_TARGETS,
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
