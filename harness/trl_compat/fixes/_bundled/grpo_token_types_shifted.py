"""GRPO and RLOO make token types for a prompt with a second BOS, which the prompt does not have.

Prompts are padded on the left, so the columns that are too many are the first. They are now cut.
No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.trainer_paths import GRPO, RLOO, on_each


def _log_probs(
    original: Callable[..., Any],
    trainer: Any,
    model: Any,
    input_ids: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    for name in ("token_type_ids", "mm_token_type_ids"):
        if kwargs.get(name) is not None:
            kwargs[name] = kwargs[name][:, -input_ids.size(1) :]
    return original(trainer, model, input_ids, *args, **kwargs)


FIX = Fix(
    "grpo-token-types-shifted",
    when="trl>=0.24 transformers>=4.50",
    wraps=on_each(
        (GRPO, RLOO),
        "_get_per_token_logps_and_entropies",
        _log_probs,
        takes=("input_ids", "token_type_ids"),
    ),
    numerics=True,
)
