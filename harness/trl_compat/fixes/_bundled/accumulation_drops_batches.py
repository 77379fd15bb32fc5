"""Trainer sizes an epoch's last update by the number of rows, not of batches, and loses some.

That update now gets all the batches that are left, and counts among the epoch's steps as it does in
later releases. So do not resume a run that began without this fix. Needless from transformers 4.52.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.whole_updates import FILL_EACH_RUN


def _get_batch_samples(
    original: Callable[..., Any],
    trainer: Any,
    epoch_iterator: Any,
    num_batches: int,
    *args: Any,
    **kwargs: Any,
) -> Any:
    # For a loader that cannot be filled, such as a stream. Only the last update asks for fewer,
    # and the epoch's end stops it anyway.
    wanted = max(num_batches, trainer.args.gradient_accumulation_steps)
    return original(trainer, epoch_iterator, wanted, *args, **kwargs)


FIX = Fix(
    "accumulation-drops-batches",
    when="transformers>=4.46,<4.52",
    wraps=(
        Wrap(
            "transformers.trainer:Trainer.get_batch_samples",
            _get_batch_samples,
            takes=("epoch_iterator", "num_batches"),
        ),
        *FILL_EACH_RUN,
    ),
    numerics=True,
    measured_under=("FSDP",),
)
