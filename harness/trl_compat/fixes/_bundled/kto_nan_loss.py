"""KTO averages a NaN, which stands for a label that the batch lacks, into its loss.

The stand-in is dropped from the losses, so that the mean is over the batch's rows. The rewards keep
theirs, which the metrics expect. Needless from trl 0.8.2.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument

_KINDS = ("policy_chosen_logps", "policy_rejected_logps")


def _kto_loss(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    losses, *rest = original(*args, **kwargs)
    chosen, rejected = (len(argument(original, name, *args, **kwargs)) for name in _KINDS)
    # Dropped by position, not by value, so that a row's real NaN is not hidden.
    first = 0 if chosen else 1
    return (losses[first : first + chosen + rejected], *rest)


FIX = Fix(
    "kto-nan-loss",
    when="trl>=0.8,<0.8.2",
    wraps=(Wrap("trl.trainer.kto_trainer:KTOTrainer.kto_loss", _kto_loss, takes=_KINDS),),
    numerics=True,
)
