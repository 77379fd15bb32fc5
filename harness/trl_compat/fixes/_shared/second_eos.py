"""Drops an EOS that a trainer has added after the one that a chat template wrote."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from trl_compat.fixes._shared import tokenized


def _ends_twice(eos: int, spaces: frozenset[int], end: list[int]) -> bool:
    """The five tokens of `end` leave room for three of white space. ChatML has one."""
    before = [token for token in end[:-1] if token not in spaces]
    return end[-1:] == before[-1:] == [eos]


def drop(trainer: Any, sides: Sequence[tuple[str, ...]]) -> None:
    """Each of `sides` is a column of token ids, and those that have a value for each token."""
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    if getattr(tokenizer, "eos_token_id", None) is None:
        return
    ends = [tokenizer.eos_token + space for space in (" ", "\n", " \n", "\n\n")]
    after = [ids[1:] for ids in tokenizer(ends, add_special_tokens=False)["input_ids"]]
    spaces = frozenset(token for ids in after for token in ids) - {tokenizer.eos_token_id}
    twice = functools.partial(_ends_twice, tokenizer.eos_token_id, spaces)
    tokenized.drop(trainer, [tokenized.ExtraToken(side, last=True, is_in=twice) for side in sides])
