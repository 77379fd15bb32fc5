"""Under FSDP1, GRPO generates with the model inside the wrapper, whose own weights are sharded.

Those weights are now gathered while it generates, and its layers gather theirs as they run. The
reference model, which would stay on the CPU, is sharded like the trained one. A reward model is
not: move it to the device yourself. Needless from trl 0.18.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import GRPO


def _uses_fsdp1(accelerator: Any) -> bool:
    plugin = getattr(accelerator.state, "fsdp_plugin", None)
    return plugin is not None and getattr(plugin, "fsdp_version", 1) == 1


@contextlib.contextmanager
def _unwrap(
    original: Callable[..., Any], model: Any, accelerator: Any, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    with contextlib.ExitStack() as held:
        if _uses_fsdp1(accelerator) and hasattr(model, "summon_full_params"):
            held.enter_context(model.summon_full_params(model, recurse=False, writeback=False))
        yield held.enter_context(original(model, accelerator, *args, **kwargs))


def _outside_inference_mode(forward: Callable[..., Any]) -> Callable[..., Any]:
    """FSDP gathers in place, which gloo may not do to a tensor that was made in that mode."""
    import torch

    @functools.wraps(forward)
    def without_gradients(*args: Any, **kwargs: Any) -> Any:
        with torch.inference_mode(False), torch.no_grad():
            return forward(*args, **kwargs)

    return without_gradients


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    accelerator = trainer.accelerator
    if _uses_fsdp1(accelerator) and trainer.ref_model is not None:
        trainer.ref_model = accelerator.prepare_model(trainer.ref_model).eval()
        trainer.ref_model.forward = _outside_inference_mode(trainer.ref_model.forward)


FIX = Fix(
    "grpo-fsdp-generation",
    when="trl>=0.14,<0.18",
    wraps=(
        Wrap("trl.trainer.grpo_trainer:unwrap_model_for_generation", _unwrap),
        Wrap(f"{GRPO}.__init__", _init),
    ),
)
