"""Trainer sizes an epoch's last update by the number of rows, not of batches, and loses some.

That update now gets all the batches that are left. From transformers 4.49 it is also counted among
the epoch's steps, as later releases count it, so do not resume a run that began without this fix.
Before 4.49 the count is out of a patch's reach: it rounds down, and training still ends before the
last epoch does. Needless from transformers 4.52.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._fix import Fix, Wrap

_TRAINER = "transformers.trainer:Trainer"


def _get_batch_samples(
    original: Callable[..., Any],
    trainer: Any,
    epoch_iterator: Any,
    num_batches: int,
    *args: Any,
    **kwargs: Any,
) -> Any:
    # Only the last update asks for fewer, and the epoch's end stops it anyway.
    wanted = max(num_batches, trainer.args.gradient_accumulation_steps)
    return original(trainer, epoch_iterator, wanted, *args, **kwargs)


def _plan(original: Callable[..., Any], trainer: Any, args: Any, *more: Any, **kwargs: Any) -> Any:
    plan = original(trainer, args, *more, **kwargs)
    epochs, _, rows, samples, by_epochs, batches, steps = plan
    if not batches:
        return plan
    an_epoch = math.ceil(batches / args.gradient_accumulation_steps)
    if by_epochs:
        steps = math.ceil(args.num_train_epochs * an_epoch)
    elif steps:
        epochs = math.ceil(steps / an_epoch)
    return epochs, an_epoch, rows, samples, by_epochs, batches, steps


FIX = Fix(
    "accumulation-drops-batches",
    when="transformers>=4.46,<4.52",
    wraps=(
        Wrap(
            f"{_TRAINER}.get_batch_samples",
            _get_batch_samples,
            takes=("epoch_iterator", "num_batches"),
        ),
        Wrap(
            f"{_TRAINER}.set_initial_training_values",
            _plan,
            takes=("args", "dataloader"),
            when="transformers>=4.49",
        ),
    ),
    numerics=True,
)
