"""Under ZeRO-3, DPO precomputes the reference with a model whose weights nothing gathers yet.

Each layer's weights are now gathered while it runs. They also go into the name of the cached
result, which trl would derive from empty tensors, the same for any model. Needless from trl 1.9.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.override import shadowed
from trl_compat.fixes._shared.trainer_paths import DPO


def _split(weights: Any) -> list[Any]:
    return [weight for weight in weights if hasattr(weight, "ds_tensor")]


def _units(module: Any, layers: set[str]) -> Iterator[tuple[Any, list[Any]]]:
    """Each module and the weights to gather for it. A layer is one unit, since the ranks must
    gather alike, and they may use different experts in it."""
    is_layer = type(module).__name__ in layers
    if weights := _split(module.parameters(recurse=is_layer)):
        yield module, weights
    for child in () if is_layer else module.children():
        yield from _units(child, layers)


def _gathering(forward: Callable[..., Any], weights: list[Any]) -> Callable[..., Any]:
    import deepspeed

    def gathered(*args: Any, **kwargs: Any) -> Any:
        with deepspeed.zero.GatheredParameters(weights):
            return forward(*args, **kwargs)

    return gathered


def _digest(weights: list[Any]) -> str:
    """Of every rank's shards."""
    import hashlib

    from accelerate.utils import gather_object

    mine = hashlib.sha256()
    for weight in weights:
        mine.update(weight.ds_tensor.detach().cpu().float().numpy().tobytes())
    return hashlib.sha256("".join(gather_object([mine.hexdigest()])).encode()).hexdigest()[:16]


def _precompute(
    original: Callable[..., Any], trainer: Any, dataset: Any, *args: Any, **kwargs: Any
) -> Any:
    model = trainer.model if trainer.ref_model is None else trainer.ref_model
    weights = _split(model.parameters())
    if not weights or not hasattr(dataset, "_fingerprint"):
        return original(trainer, dataset, *args, **kwargs)
    named = copy.copy(dataset)
    named._fingerprint = dataset._fingerprint[:32] + _digest(weights)
    if trainer.model_wrapped is not model:  # An engine gathers them.
        return original(trainer, named, *args, **kwargs)
    for buffer in model.buffers():  # As the engine would.
        buffer.data = buffer.data.to(trainer.accelerator.device)
    layers = {name for m in model.modules() for name in getattr(m, "_no_split_modules", ()) or ()}
    with contextlib.ExitStack() as held:
        for module, own in _units(model, layers):
            held.enter_context(shadowed(module, "forward", _gathering(module.forward, own)))
        return original(trainer, named, *args, **kwargs)


FIX = Fix(
    "dpo-zero3-precompute",
    when="trl>=0.29,<1.9",
    wraps=(Wrap(f"{DPO}._precompute_ref_logps", _precompute, takes=("dataset",)),),
)
