"""Where the pad token is EOS, SFT's collator masks the real EOS with the padding.

An EOS that ends some text gets its label back. Collators other than the plain language-model one
are left alone. Needless from trl 0.16.1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared import labels
from trl_compat.fixes._shared.trainer_paths import SFT


def _with_eos(batch: Any, tokenizer: Any) -> Any:
    if tokenizer.eos_token_id is None or tokenizer.pad_token_id != tokenizer.eos_token_id:
        return batch["labels"]
    eos, attended = batch["input_ids"] == tokenizer.eos_token_id, batch["attention_mask"] != 0
    # Only the first of a run: rows that came padded and with no mask are attended to throughout.
    after_text = (attended & ~eos).roll(1, dims=-1)
    after_text[..., 0] = False
    return batch["labels"].masked_fill(eos & attended & after_text, tokenizer.eos_token_id)


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    labels.correct(trainer, _with_eos)


FIX = Fix(
    "sft-eos-masked",
    when="trl<0.16.1",
    wraps=(Wrap(f"{SFT}.__init__", _init, takes=("data_collator",)),),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
