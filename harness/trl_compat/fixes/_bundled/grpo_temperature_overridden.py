"""`generate` takes a trainer's sampling setting for unset if it is the default, such as 1.0.

The settings of GRPO, RLOO, OnlineDPO and PPO now win over the model's own. The model's config is
not changed, it still supplies the rest (its stop tokens, say), and your own calls of `generate`
are as before. Needless from trl 0.26.2 or transformers 5.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap, argument
from trl_compat.fixes._shared.trainer_paths import ONLINE_DPO, in_trl_trainer, on_each, on_trainer

_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")
#: The trainers' configs, by `id`, since equal configs hash alike.
_trainer_configs: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _remember(config: Any) -> None:
    if hasattr(config, "temperature"):  # With vLLM there is none, or a dictionary.
        _trainer_configs[id(config)] = config


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    _remember(getattr(trainer, "generation_config", None))


def _generate(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """PPO and the older RLOO build their generation config inside the training loop."""
    _remember(argument(original, "generation_config", *args, **kwargs))
    return original(*args, **kwargs)


def _prepare(
    original: Callable[..., Any], model: Any, generation_config: Any, *args: Any, **kwargs: Any
) -> Any:
    if (
        id(generation_config) in _trainer_configs
    ):  # Keyword arguments are applied after the model's values.
        kwargs = {**{name: getattr(generation_config, name) for name in _SAMPLING}, **kwargs}
    return original(model, generation_config, *args, **kwargs)


FIX = Fix(
    "grpo-temperature-overridden",
    when="trl>=0.14,<0.26.2 transformers>=4.50,<5",
    wraps=(
        *on_each(in_trl_trainer("GRPO", "RLOO"), "__init__", _init),
        *on_trainer(ONLINE_DPO, "__init__", _init),
        Wrap("trl.trainer.utils:generate", _generate, takes=("generation_config",)),
        Wrap(
            "transformers.generation.utils:GenerationMixin._prepare_generation_config",
            _prepare,
            takes=("generation_config", "use_model_defaults"),
        ),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
