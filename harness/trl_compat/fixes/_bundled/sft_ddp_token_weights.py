"""Under DDP, SFT weighs all ranks' batches equally, however few tokens one has.

Each rank now divides its loss by the mean of the ranks' token counts, so that the update is that of
one process with all the rows. Accumulated batches are weighed by their tokens too, as in
`sft-accumulation-mean`. Needless from trl 0.19 or transformers 4.54, which turn
`average_tokens_across_devices` on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._bundled import sft_accumulation_mean
from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.token_count import COUNT_TARGETS
from trl_compat.fixes._shared.trainer_paths import SFT

_OPTION = "average_tokens_across_devices"


def _train(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """These releases do not know the option, but the wraps that weigh their batches read it."""
    with shadowed(trainer.args, _OPTION, trainer.accelerator.num_processes > 1):
        return original(trainer, *args, **kwargs)


def _batches(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    """Averages the count here: the option's first releases also multiply the evaluation loss."""
    import torch

    batches, count = original(trainer, *args, **kwargs)
    accelerator = trainer.accelerator
    if count is None or accelerator.num_processes == 1 or getattr(trainer.args, _OPTION, False):
        return batches, count
    counts = accelerator.gather(torch.as_tensor(count, device=accelerator.device).reshape(1))
    mean = counts.sum() / len(counts)
    return batches, mean.to(count.device) if torch.is_tensor(count) else mean.item()


FIX = Fix(
    "sft-ddp-token-weights",
    when="trl<0.19 transformers<4.54",
    wraps=(
        *(wrap for wrap in sft_accumulation_mean.FIX.wraps if wrap not in COUNT_TARGETS),
        Wrap(f"{SFT}.train", _train, when="transformers<4.46"),
        Wrap(f"{SFT}.get_batch_samples", _batches, when="transformers>=4.46"),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
