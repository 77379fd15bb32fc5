"""SFT's tokenizer adds BOS to a conversation whose template has written one already.

Where a text has its own BOS, the added one is dropped before the rows are packed. A template that
writes none keeps the tokenizer's. Needless from trl 0.9 to 0.14, and from 0.17.
"""

from __future__ import annotations

from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.preparing import with_tokenizer


class _OneBos:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._twice = [tokenizer.bos_token_id] * 2

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling asks before there is a tokenizer.
            raise AttributeError(name)
        return getattr(self._tokenizer, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        encoded = self._tokenizer(*args, **kwargs)
        ids = encoded["input_ids"]
        if not kwargs.get("add_special_tokens", True) or not isinstance(ids, list) or not ids:
            return encoded
        columns = list(encoded.values())
        rows = zip(ids, zip(*columns)) if isinstance(ids[0], list) else [(ids, columns)]
        for row_ids, row in rows:
            if row_ids[:2] == self._twice:
                for values in row:
                    if isinstance(values, list):
                        del values[0]
        return encoded


def _one_bos(tokenizer: Any) -> Any:
    bos = getattr(tokenizer, "bos_token_id", None)
    adds_it = bos is not None and tokenizer(text="a")["input_ids"][:1] == [bos]
    return _OneBos(tokenizer) if adds_it else tokenizer


FIX = Fix(
    "sft-double-bos",
    when="trl>=0.7.10,<0.9 | trl>=0.15,<0.17",
    wraps=(
        with_tokenizer(_one_bos, takes="tokenizer", when="trl<0.9"),
        with_tokenizer(_one_bos, takes="processing_class", when="trl>=0.15"),
    ),
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
