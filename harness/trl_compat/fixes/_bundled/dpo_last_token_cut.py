"""DPO trims a batch's empty columns, and one more: the longest row loses its last token.

That row is given a spare token, which is cut in its place before the model sees it. Needless from
trl 0.13.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import DPO

_SIDES = ("chosen", "rejected")


def _with_a_spare_token(batch: Any, padding: int) -> dict[str, Any]:
    from torch.nn.functional import pad

    spared = dict(batch)
    # One column for the token, and one to stay empty: without such a column nothing is cut.
    for side in _SIDES:
        spared[f"{side}_input_ids"] = pad(batch[f"{side}_input_ids"], (0, 2), value=padding)
        spared[f"{side}_attention_mask"] = pad(batch[f"{side}_attention_mask"], (0, 2))
    # A prompt's length is counted from its first token, as trl does in shifting the rows left.
    prompts = (batch["prompt_attention_mask"].cumsum(1) > 0).sum(1).tolist()
    ends = [
        (prompt + length, side, row, length)
        for side in _SIDES
        for row, (prompt, length) in enumerate(
            zip(prompts, _lengths(batch[f"{side}_attention_mask"]))
        )
    ]
    _, side, row, column = max(ends)
    spared[f"{side}_attention_mask"][row, column] = 1
    return spared


def _lengths(mask: Any) -> Any:
    """Of each row, up to its last token."""
    return (mask.flip(1).cumsum(1) > 0).sum(1).tolist()


def _forward(original: Callable[..., Any], trainer: Any, model: Any, batch: Any) -> Any:
    if not trainer.is_encoder_decoder:
        batch = _with_a_spare_token(batch, trainer.padding_value)
    return original(trainer, model, batch)


FIX = Fix(
    "dpo-last-token-cut",
    when="trl>=0.12,<0.13",
    wraps=(Wrap(f"{DPO}.concatenated_forward", _forward, takes=("model", "batch")),),
    numerics=True,
)
