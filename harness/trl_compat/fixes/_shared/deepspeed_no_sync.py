"""Keeps accelerate from entering the `no_sync` that DeepSpeed's engine has had since 0.16.

The engine counts the batches of an update itself, and exchanges gradients when it must. So without
`no_sync` it does what it did before 0.16.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Wrap


def _no_sync(original: Callable[..., Any], accelerator: Any, model: Any) -> Any:
    if accelerator.distributed_type.name == "DEEPSPEED":
        return contextlib.nullcontext()
    return original(accelerator, model)


SKIP_NO_SYNC = Wrap("accelerate.accelerator:Accelerator.no_sync", _no_sync, takes=("model",))
