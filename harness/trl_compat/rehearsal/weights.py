"""Reads a trainer's weights and gradients, whether they are whole or split among the ranks.

Where they are split, every rank must make the same calls.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from trl_compat.kit import engines
from trl_compat.model.modes import DEEPSPEED, FSDP
from trl_compat.rehearsal import quantising, randomness, sharding

#: Not empty inside `train`, where the weights are ready, and may be those of a checkpoint.
_is_training: list[None] = []


def policy(trainer: Any) -> Any:
    """The model that is trained, outside DDP and PPO's pairing with a value model."""
    model = getattr(trainer.model, "module", trainer.model)
    return getattr(model, "policy", model)


def make_comparable(model: Any) -> None:
    """Make it float32, and its adapters the same on every stack."""
    import torch

    packed = quantising.packed(model)
    weights = [weight for weight in model.parameters() if id(weight) not in packed]
    parts = [weight.ds_tensor for weight in weights if hasattr(weight, "ds_tensor")]
    if packed or parts:
        for tensor in (*weights, *parts, *model.buffers()):
            if tensor.is_floating_point():
                tensor.data = tensor.data.float()
    elif any(one.dtype in (torch.float16, torch.bfloat16) for one in (*weights, *model.buffers())):
        torch.nn.Module.float(model)
    randomness.seed_adapters(model)


def before_wrapping(original: Any, wrapper: Any, *args: Any, **kwargs: Any) -> None:
    """For an engine's `__init__`, which copies weights. Some trainers call it before `train`."""
    import torch

    for one in (*args, *kwargs.values()):
        if isinstance(one, torch.nn.Module) and not _is_training:
            make_comparable(one)
    original(wrapper, *args, **kwargs)


@contextlib.contextmanager
def left_alone() -> Iterator[None]:
    _is_training.append(None)
    try:
        yield
    finally:
        _is_training.pop()


def described(trainer: Any) -> dict[str, Any]:
    """The record's counts of parameters by dtype, and what tells one start from another."""
    counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    with engines.gathered(trainer.model):
        packed = quantising.packed(policy(trainer))
        for weight in policy(trainer).parameters():
            kind = packed.get(id(weight)) or str(weight.dtype).removeprefix("torch.")
            counts[weight.requires_grad][kind] += weight.numel()
    quantised = quantising.proof(policy(trainer))
    return {"trainable": counts[True], "frozen": counts[False], "quantised": quantised}


def sum_of_squares(trainer: Any) -> float:
    with engines.gathered(trainer.model):
        packed = quantising.packed(policy(trainer))
        plain = (weight for weight in policy(trainer).parameters() if id(weight) not in packed)
        return math.fsum(float(engines.whole(w).double().square().sum()) for w in plain)


def trainable(trainer: Any) -> dict[str, Any]:
    with engines.gathered(trainer.model):
        named = policy(trainer).named_parameters()
        return {engines.plain(name): engines.whole(w) for name, w in named if w.requires_grad}


def update_since(start: dict[str, Any], trainer: Any) -> Any:
    import torch

    now = trainable(trainer)
    parts = [(now[name] - weight).flatten() for name, weight in start.items() if name in now]
    return torch.cat(parts or [torch.zeros(1)])


def held(trainer: Any) -> int:
    """How many numbers of the weights this rank holds now."""
    return sum(engines.local(weight).numel() for weight in policy(trainer).parameters())


def gradient_norm(trainer: Any, whole: int) -> float:
    """`whole` is the number of parameters."""
    gradients = (engines.local(w.grad) for w in policy(trainer).parameters() if w.grad is not None)
    squares = sum(float(gradient.double().square().sum()) for gradient in gradients)
    if engine_of(trainer) == FSDP:
        ranks = of_each_rank((squares, held(trainer)))
        if min(count for _, count in ranks) < whole:  # FSDP can be told not to shard.
            squares = sum(part for part, _ in ranks)
    return math.sqrt(squares)


def of_each_rank(value: Any) -> list[Any]:
    distributed = sys.modules["torch.distributed"]
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def engine_of(trainer: Any) -> str:
    """The engine that the trainer's accelerator really has."""
    name = sharding.engine()
    return name if name and trainer.accelerator.distributed_type.name == name.upper() else ""


def sharded(trainer: Any, share_of_weights: float) -> dict[str, Any]:
    """The record's proof of sharding. The share is this rank's, at the time of an update."""
    name, state = engine_of(trainer), trainer.accelerator.state
    if not name:
        return {}
    mode, share, split = "fsdp", share_of_weights, "the weights"
    if name == DEEPSPEED:
        stage = state.deepspeed_plugin.deepspeed_config["zero_optimization"].get("stage", 0)
        # ZeRO-1 has the same optimizer as ZeRO-2.
        mode, label = "zero3" if stage == 3 else "zero2", f"DeepSpeed ZeRO-{stage}"
        if stage in (1, 2):
            share, split = engines.share_of_optimizer(trainer), "the optimizer's state"
    else:
        label = f"FSDP{getattr(state.fsdp_plugin, 'fsdp_version', 1)}"
    return {"sharding": {"mode": mode, "engine": label, "of": split, "shares": of_each_rank(share)}}
