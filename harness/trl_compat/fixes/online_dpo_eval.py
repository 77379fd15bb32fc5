"""OnlineDPOTrainer has no evaluation step, so raw prompts reach the model.

Evaluation now runs the trainer's own step (generate, score, compare) in eval mode and without
gradients, and takes the loss at the point where training would go backward. No release cures it.

From trl 0.12 the trainer also leaves the choice of the best checkpoint to a method that
transformers has only from 4.47. Before that, the choice is made while saving, from metrics that the
trainer does not pass on. They are now passed on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.fixes._fix import Fix, Wrap


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    attributes = vars(owner)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(before)


def _prediction_step(
    _: Callable[..., Any], trainer: Any, model: Any, inputs: Any, *args: Any, **kwargs: Any
) -> tuple[Any, None, None]:
    import torch

    losses = []
    with contextlib.ExitStack() as during:
        during.enter_context(torch.no_grad())
        during.enter_context(_replaced(model, "train", lambda mode=True: model))
        during.enter_context(_replaced(trainer, "stats", {name: [] for name in trainer.stats}))
        during.enter_context(_replaced(trainer, "use_apex", False))
        during.enter_context(
            _replaced(trainer.accelerator, "backward", lambda loss, **_: losses.append(loss))
        )
        trainer.training_step(model, inputs)
    (loss,) = losses
    return loss.detach(), None, None


def _note_metrics(trainer: Any, metrics: dict[str, float], trial: Any) -> bool:
    trainer._trl_compat_metrics = {trainer.state.global_step: metrics}
    return False  # Only read under `save_strategy="best"`, which came with transformers 4.47.


def _save_checkpoint(
    original: Callable[..., Any], trainer: Any, model: Any, trial: Any, metrics: Any = None
) -> Any:
    noted = getattr(trainer, "_trl_compat_metrics", {}).get(trainer.state.global_step)
    return original(trainer, model, trial, metrics=metrics or noted)


_TRAINER = "trl.trainer.online_dpo_trainer:OnlineDPOTrainer"
_EXPERIMENTAL = "trl.experimental.online_dpo.online_dpo_trainer:OnlineDPOTrainer"
_NO_BEST_METRIC = "trl>=0.12 transformers<4.47"

FIX = Fix(
    "online-dpo-eval",
    when="trl>=0.10",
    wraps=(
        Wrap(f"{_TRAINER}.prediction_step", _prediction_step, ("inputs",), when="trl<0.26"),
        Wrap(f"{_EXPERIMENTAL}.prediction_step", _prediction_step, ("inputs",), when="trl>=0.26"),
        Wrap(f"{_TRAINER}._determine_best_metric", _note_metrics, when=_NO_BEST_METRIC, adds=True),
        Wrap(f"{_TRAINER}._save_checkpoint", _save_checkpoint, ("metrics",), when=_NO_BEST_METRIC),
    ),
)
