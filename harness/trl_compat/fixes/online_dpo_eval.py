"""OnlineDPOTrainer has no evaluation step, so raw prompts reach the model.

Evaluation now runs the trainer's own step (generate, score, compare) in eval mode and without
gradients, and takes the loss at the point where training would go backward. No release cures it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.fixes._fix import Fix
from trl_compat.fixes._homes import ONLINE_DPO, on_trainer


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


FIX = Fix(
    "online-dpo-eval",
    when="trl>=0.10",
    wraps=on_trainer(
        ONLINE_DPO, "prediction_step", _prediction_step, takes=("inputs",), inherited=True
    ),
)
