"""SFTTrainer stores a copy of each row as `labels`, which the language-model collator cannot pad.

That collator makes the labels anew from the padded ids, so the copy is kept from it. Other
collators still get it. Needless from trl 0.7.9.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from trl_compat.fixes._fix import Fix, Wrap, argument


@dataclass
class _WithoutLabels:
    collator: Callable[..., Any]

    def __call__(self, rows: list[dict[str, Any]]) -> Any:
        return self.collator([{key: row[key] for key in row if key != "labels"} for row in rows])


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    from transformers import DataCollatorForLanguageModeling

    original(trainer, *args, **kwargs)
    given = argument(original, "data_collator", trainer, *args, **kwargs)
    packing = argument(original, "packing", trainer, *args, **kwargs)
    if not packing and (given is None or isinstance(given, DataCollatorForLanguageModeling)):
        trainer.data_collator = _WithoutLabels(trainer.data_collator)


FIX = Fix(
    "sft-ragged-labels",
    when="trl==0.7.8",
    wraps=(
        Wrap(
            "trl.trainer.sft_trainer:SFTTrainer.__init__", _init, takes=("data_collator", "packing")
        ),
    ),
)
