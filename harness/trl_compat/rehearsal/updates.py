"""Records each update: the norm of its gradient, and how much of the weights this rank holds."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.model.modes import DEEPSPEED, FSDP
from trl_compat.rehearsal import weights

#: torch's functions that clip. Newer releases of accelerate call the second.
_CLIPPING = {"clip_grad_norm_", "clip_grads_with_norm_"}


class UpdateRecorder:
    def __init__(self, trainer: Any, parameters: int) -> None:
        self._trainer, self._parameters = trainer, parameters
        #: Adam and clipping hide a change of scale, which the gradient before them shows.
        self.norms: list[float] = []
        self.share = 1.0
        self._before_clipping: list[float] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        import torch
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        engine = weights.engine_of(self._trainer)
        with contextlib.ExitStack() as held:
            if engine == DEEPSPEED:
                owner = sys.modules["deepspeed"].DeepSpeedEngine
                held.enter_context(_replaced(owner, "_take_model_step", self._deepspeed_step))
            else:
                held.enter_context(register_optimizer_step_pre_hook(self._on_update))
                for name in _CLIPPING.intersection(vars(torch.nn.utils)):
                    held.enter_context(_replaced(torch.nn.utils, name, self._clip))
            if engine == FSDP:
                from torch.distributed.fsdp import FullyShardedDataParallel as Wrapper

                held.enter_context(_replaced(Wrapper, "clip_grad_norm_", self._clip))
            yield

    def _norm(self) -> float:
        return weights.gradient_norm(self._trainer, self._parameters)

    def _clip(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self._before_clipping.append(self._norm())
        return original(*args, **kwargs)

    def _on_update(self, *_: Any) -> None:
        self._add(self._before_clipping[0] if self._before_clipping else self._norm())
        self._before_clipping.clear()

    def _deepspeed_step(self, original: Any, engine: Any, *args: Any, **kwargs: Any) -> None:
        """ZeRO keeps gradients in its own buffers, and steps once for each group of weights."""
        plain = None if engine.zero_optimization() else self._norm()
        original(engine, *args, **kwargs)
        self._add(float(engine.get_global_grad_norm()) if plain is None else plain)

    def _add(self, norm: float) -> None:
        self.norms.append(norm)
        self.share = weights.held(self._trainer) / self._parameters


@contextlib.contextmanager
def _replaced(owner: Any, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, original)
