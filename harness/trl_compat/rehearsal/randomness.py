"""Takes chance out of training, so that two stacks see the same batches and draw the same samples.

Releases shuffle in different ways and use up different amounts of random numbers. Neither is a
change in what a job learns, and either would hide the changes that are.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import zlib
from collections.abc import Iterator
from typing import Any

from trl_compat.rehearsal import session
from trl_compat.rehearsal.models import seeded


@contextlib.contextmanager
def removed() -> Iterator[None]:
    """No shuffling and no dropout, and samples that depend only on the probabilities."""
    import torch

    generator = torch.Generator().manual_seed(0)

    def in_order(count: int, *, dtype: Any = None, device: Any = None, **_: Any) -> Any:
        return torch.arange(count, dtype=dtype, device=device)

    def sample(probabilities: Any, num_samples: int, *_: Any, **__: Any) -> Any:
        # Unlike a cumulative sum, this picks the same token when the last digits differ.
        noise = -torch.rand(probabilities.shape, generator=generator).clamp_min(1e-12).log()
        return (probabilities / noise).topk(num_samples).indices

    functional = torch.nn.functional
    originals = torch.randperm, torch.multinomial, functional.dropout
    torch.randperm, torch.multinomial = in_order, sample
    functional.dropout = lambda input, *_, **__: input
    try:
        yield
    finally:
        torch.randperm, torch.multinomial, functional.dropout = originals


def seed_adapters(model: Any) -> None:
    """LoRA's random half. The other half is zero."""
    for name, weight in model.named_parameters():
        layer, found, _ = name.replace("lora_embedding_B", "lora_A").partition(".lora_A")
        if found and not hasattr(weight, "to_local"):  # FSDP2 has split it, after it was seeded.
            weight.data.copy_(seeded(".".join(layer.split(".")[-4:]), weight))


def vary_rewards(trainer: Any) -> None:
    """A small model writes nonsense, which real rewards all score alike. Then nothing is learnt."""
    rewards = getattr(trainer, "reward_funcs", None)
    if not isinstance(rewards, list) or not hasattr(original := rewards[0], "__code__"):
        return
    if inspect.iscoroutinefunction(original):
        return

    @functools.wraps(original)
    def varied(*args: Any, **kwargs: Any) -> Any:
        noise = [zlib.crc32(str(text).encode()) % 100 / 100 for text in kwargs["completions"]]
        scores = original(*args, **kwargs)
        if len(scores) != len(noise):
            return scores
        return [None if score is None else score + more for score, more in zip(scores, noise)]

    rewards[0] = varied
    session.not_tested("Real rewards. Yours ran on a small model's nonsense, with noise added.")
