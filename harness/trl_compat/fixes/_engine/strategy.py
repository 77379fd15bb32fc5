"""Detects distributed strategies other than DDP, under which few fixes have been measured."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

#: Keyed by accelerate's `DistributedType`. Its other members mean one process, or DDP.
_NAMES = {
    "DEEPSPEED": "DeepSpeed",
    "FSDP": "FSDP",
    "MEGATRON_LM": "Megatron-LM",
    "TP": "tensor parallelism",
    "TPU": "XLA",
    "XLA": "XLA",
}


def unmeasured(arguments: Sequence[Any]) -> str:
    """The strategy's name, or nothing. `arguments` are those of a call of a patched function.

    A launcher or the trainer's config can name the strategy before there is an accelerator.
    """
    state = sys.modules.get("accelerate.state")
    shared = state.AcceleratorState._shared_state if state else {}
    kind = getattr(shared.get("distributed_type"), "name", "")
    for key, name in _NAMES.items():
        if kind == key or os.environ.get(f"ACCELERATE_USE_{key}", "").lower() in ("true", "1"):
            return name
    parallelism = shared.get("parallelism_config")
    if any((getattr(parallelism, f"{way}_size", 1) or 1) > 1 for way in ("tp", "cp", "sp")):
        return "tensor or context parallelism"
    return next(filter(None, map(_named_by, arguments)), "")


def _named_by(argument: Any) -> str:
    """The strategy that the argument names, if it is a trainer or a trainer's config."""
    transformers = sys.modules.get("transformers.training_args")
    config = getattr(argument, "__dict__", {}).get("args", argument)
    if transformers is None or not isinstance(config, transformers.TrainingArguments):
        return ""
    if config.deepspeed:
        return "DeepSpeed"
    if config.fsdp:
        return "FSDP"
    # A trainer sets the count back to 1 for a model that is spread over the GPUs.
    built = config is not argument
    return "DataParallel" if built and getattr(config, "_n_gpu", 0) > 1 else ""
