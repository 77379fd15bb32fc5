"""SFTTrainer removes a vision dataset's column of plain text before its collator reads it.

The column is now kept, where the dataset has no other form of text. No release cures it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import SFT


def _columns(original: Callable[..., None], trainer: Any) -> None:
    known = trainer._signature_columns is not None
    original(trainer)
    kept, text = trainer._signature_columns, trainer.args.dataset_text_field
    if known or "images" not in kept or trainer.train_dataset is None:
        return
    sample: Any = next(iter(trainer.train_dataset), {})
    # Given both, the collator would take the text in place of a prompt and its completion.
    if text in sample and text not in kept and not {"messages", "prompt"} & set(sample):
        kept.append(text)


FIX = Fix(
    "sft-image-text-column",
    when="trl>=0.22",
    wraps=(Wrap(f"{SFT}._set_signature_columns_if_needed", _columns),),
)
