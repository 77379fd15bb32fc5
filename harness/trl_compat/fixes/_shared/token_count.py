"""Makes Trainer's `num_items_in_batch` count only the labels that SFT's model predicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trl_compat.fixes._engine.fix import Wrap
from trl_compat.fixes._shared.trainer_paths import SFT

#: The label of a position that is not trained on.
IGNORED = -100


def predicts_first_label(model: Any) -> bool:
    """True if something precedes the first label: a decoder's start token, or a learnt prompt."""
    adapter = getattr(model, "active_peft_config", None)
    if getattr(adapter, "is_prompt_learning", False):
        return bool(adapter.peft_type != "PREFIX_TUNING")  # type: ignore[union-attr]
    return bool(getattr(getattr(model, "config", None), "is_encoder_decoder", False))


def targets(model: Any, batch: Any) -> Any:
    """The labels that the model predicts, or None if the batch has no labels of its tokens."""
    labels = batch.get("labels") if isinstance(batch, Mapping) else None
    if getattr(labels, "ndim", 0) < 2:
        return None
    return labels if predicts_first_label(model) else labels[..., 1:]  # type: ignore[index]


def _to_count(trainer: Any, batch: Any) -> Any:
    labels = targets(trainer.model, batch)
    # A custom loss function, or labels that are already shifted, may use every label.
    if labels is None or trainer.compute_loss_func is not None or "shift_labels" in batch:
        return batch
    return {**batch, "labels": labels}


def _get_batch_samples(
    original: Callable[..., Any],
    trainer: Any,
    epoch_iterator: Iterator[Any],
    *args: Any,
    **kwargs: Any,
) -> Any:
    batches = []

    def to_count() -> Iterator[Any]:
        for batch in epoch_iterator:
            batches.append(batch)
            yield _to_count(trainer, batch)

    _, count = original(trainer, to_count(), *args, **kwargs)
    return batches, count


def count_targets(
    original: Callable[..., Any], trainer: Any, batch_samples: list[Any], *args: Any, **kwargs: Any
) -> Any:
    return original(trainer, [_to_count(trainer, b) for b in batch_samples], *args, **kwargs)


#: From transformers 4.57 the count has a method of its own, which evaluation calls too.
COUNT_TARGETS = (
    Wrap(
        f"{SFT}.get_batch_samples",
        _get_batch_samples,
        takes=("epoch_iterator",),
        when="transformers>=4.46.2,<4.57",
    ),
    Wrap(
        f"{SFT}._get_num_items_in_batch",
        count_targets,
        takes=("batch_samples",),
        when="transformers>=4.57,<5.10.1",
    ),
)
