"""Under DDP, DPO, CPO and ORPO log the rewards and log-probabilities of rank 0's rows alone.

Each batch's metrics are now averaged over the ranks. Rows that are repeated to fill the last batch
of an evaluation count again. The weights are not affected. Needless from trl 0.14.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from typing import Any

from trl_compat.fixes._fix import Fix
from trl_compat.fixes._homes import in_trl_trainer, on_each


def _store(
    original: Callable[..., None],
    trainer: Any,
    metrics: Mapping[str, Any],
    *args: Any,
    **kwargs: Any,
) -> None:
    import torch

    if trainer.accelerator.num_processes > 1 and torch.distributed.is_initialized():
        mine = {
            name: float(value)
            for name, value in metrics.items()
            if isinstance(value, numbers.Real) or (torch.is_tensor(value) and value.numel() == 1)
        }
        # As one object, since a subclass may have a metric on some ranks and not on others.
        ranks: list[Any] = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(ranks, mine)
        found = {name: [rank[name] for rank in ranks if name in rank] for name in mine}
        metrics = {**metrics, **{name: sum(each) / len(each) for name, each in found.items()}}
    original(trainer, metrics, *args, **kwargs)


FIX = Fix(
    "dpo-ddp-metrics",
    when="trl<0.14",
    wraps=on_each(
        in_trl_trainer("DPO", "CPO", "ORPO"), "store_metrics", _store, takes=("metrics",)
    ),
    numerics=True,
)
