"""From accelerate 0.26, an epoch's order follows from the seed only if Trainer asks for that.

`use_seedable_sampler` is now set. That changes the order in every run, and a checkpoint resumes
correctly only if it was written with this fix on. Needless from transformers 4.38.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.seeded_shards import SEED_THE_SHARDS


def _create(original: Callable[..., Any], trainer: Any) -> None:
    original(trainer)
    accelerator = trainer.accelerator
    # The setting moved in accelerate 0.28.
    getattr(accelerator, "dataloader_config", accelerator).use_seedable_sampler = True


FIX = Fix(
    "resume-unseeded-order",
    when="transformers<4.38 accelerate>=0.26",
    wraps=(
        Wrap("transformers.trainer:Trainer.create_accelerator_and_postprocess", _create),
        SEED_THE_SHARDS,
    ),
    numerics=True,
)
