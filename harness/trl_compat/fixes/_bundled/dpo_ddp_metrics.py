"""Under DDP, DPO, CPO and ORPO log the rewards and log-probabilities of rank 0's rows alone.

Each batch's metrics are now averaged over the ranks. Rows that are repeated to fill the last batch
of an evaluation count again. The weights are not affected. Needless from trl 0.14.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.trainer_paths import in_trl_trainer, on_each


def _averaged(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """Every rank calls this method, while only rank 0 may store or log the metrics."""
    import numbers

    import torch

    loss, metrics = original(trainer, *args, **kwargs)
    if trainer.accelerator.num_processes > 1 and torch.distributed.is_initialized():
        mine = {
            name: float(value)
            for name, value in metrics.items()
            if isinstance(value, numbers.Real) or (torch.is_tensor(value) and value.numel() == 1)
        }
        # As one object, since that takes one exchange for them all.
        ranks: list[Any] = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(ranks, mine)
        means = {name: sum(rank[name] for rank in ranks) / len(ranks) for name in mine}
        # A subclass may go on to use them, so a tensor stays one.
        for name, mean in means.items():
            was = metrics[name]
            metrics[name] = torch.full_like(was, mean) if torch.is_tensor(was) else mean
    return loss, metrics


FIX = Fix(
    "dpo-ddp-metrics",
    when="trl<0.14",
    wraps=on_each(in_trl_trainer("DPO", "CPO", "ORPO"), "get_batch_loss_metrics", _averaged),
    numerics=True,
)
