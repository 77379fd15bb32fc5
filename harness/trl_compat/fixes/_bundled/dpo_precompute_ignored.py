"""DPO ignores the reference's log-probabilities that it has precomputed, and asks the policy.

trl 0.9 has them in the batch, and they now go into the loss. trl 0.12 drops their columns, which
now reach the batch: a collator of your own must pass them on. Needless in trl 0.10 and 0.11, and
from 0.13.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.trainer_paths import DPO

_IN_0_9 = ("reference_chosen_logps", "reference_rejected_logps")
_IN_0_12 = ("ref_chosen_logps", "ref_rejected_logps")


def _metrics(
    original: Callable[..., Any], trainer: Any, model: Any, batch: Any, *args: Any, **kwargs: Any
) -> Any:
    if not trainer.precompute_ref_log_probs or not all(name in batch for name in _IN_0_9):
        return original(trainer, model, batch, *args, **kwargs)
    dpo_loss = trainer.dpo_loss

    def with_precomputed(chosen: Any, rejected: Any, *_: Any) -> Any:
        return dpo_loss(chosen, rejected, *(batch[name] for name in _IN_0_9))

    with shadowed(trainer, "dpo_loss", with_precomputed):
        return original(trainer, model, batch, *args, **kwargs)


def _columns(original: Callable[..., None], trainer: Any) -> None:
    original(trainer)
    if trainer.precompute_ref_log_probs:
        trainer._signature_columns = list(dict.fromkeys([*trainer._signature_columns, *_IN_0_12]))


def _collate(original: Callable[..., Any], collator: Any, examples: list[Any]) -> Any:
    import torch

    batch = original(collator, examples)
    if all(name in examples[0] for name in _IN_0_12):
        batch.update({name: torch.tensor([row[name] for row in examples]) for name in _IN_0_12})
    return batch


FIX = Fix(
    "dpo-precompute-ignored",
    when="trl>=0.9,<0.10 | trl>=0.12,<0.13",
    wraps=(
        Wrap(f"{DPO}.get_batch_loss_metrics", _metrics, takes=("model", "batch"), when="trl<0.10"),
        Wrap(f"{DPO}._set_signature_columns_if_needed", _columns, when="trl>=0.12"),
        Wrap(
            "trl.trainer.dpo_trainer:PreferenceCollator.torch_call",
            _collate,
            takes=("examples",),
            when="trl>=0.12",
        ),
    ),
    numerics=True,
)
