"""GRPO and RLOO resume any epoch in the order of the first: their sampler starts from its seed.

It now first draws the orders of the epochs that are done. A run that is not resumed stays the same.
No release cures it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import before_event, shadowed
from trl_compat.fixes._shared.trainer_paths import GRPO
from trl_compat.model.ranges import Ranges, installed

#: Each draws one permutation an epoch from its generator. Any other sampler is left alone.
_SAMPLERS = ("RepeatSampler", "RepeatRandomSampler")


def _train(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    import torch

    make_sampler, made = trainer._get_train_sampler, []

    def make_and_keep(*given: Any, **options: Any) -> Any:
        made.append(make_sampler(*given, **options))
        return made[-1]

    def catch_up() -> None:
        while made and trainer.state.global_step:
            sampler = made.pop()
            if _draws_an_order_an_epoch(sampler):
                for _ in range(_epochs_done(trainer)):
                    torch.randperm(sampler.num_samples, generator=sampler.generator)

    # The sampler is made before the checkpoint's state is read, and first used after this event.
    catching_up = before_event(trainer, "on_train_begin", catch_up)
    with shadowed(trainer, "_get_train_sampler", make_and_keep), catching_up:
        return original(trainer, *args, **kwargs)


def _epochs_done(trainer: Any) -> int:
    """As Trainer counts them. `state.epoch` stays below 1 if the sampler's length is too large."""
    # transformers 4.49 keeps the loader on the state.
    loader = getattr(trainer.state, "train_dataloader", trainer.callback_handler.train_dataloader)
    updates = len(loader) / trainer.args.gradient_accumulation_steps
    rounds_up = Ranges("transformers>=4.52").hold(installed(["transformers"]))
    steps_an_epoch = math.ceil(updates) if rounds_up else math.floor(updates)
    return int(trainer.state.global_step // max(1, steps_an_epoch))


def _draws_an_order_an_epoch(sampler: Any) -> bool:
    kind = type(sampler)
    from_trl = kind.__name__ in _SAMPLERS and kind.__module__.startswith("trl.")
    return from_trl and hasattr(sampler, "generator") and not hasattr(sampler, "set_epoch")


FIX = Fix(
    "grpo-resume-order",
    when="trl>=0.15",
    wraps=(
        Wrap(f"{GRPO}.train", _train),
        Wrap("trl.trainer.rloo_trainer:RLOOTrainer.train", _train, when="trl>=0.22"),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
