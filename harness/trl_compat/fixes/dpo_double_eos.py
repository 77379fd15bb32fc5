"""DPO adds EOS to a completion that its chat template has ended with EOS already.

The added one is dropped where only white space parts it from the template's. A template that ends
in another token keeps it. Needless from trl 0.27.2.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from trl_compat.fixes import _tokenized
from trl_compat.fixes._fix import Fix, Wrap
from trl_compat.fixes._homes import DPO

_COLUMNS = ("chosen_input_ids", "rejected_input_ids")
#: How many tokens of white space a template may put after its EOS. ChatML has one, a line break.
_SPACES = 3


def _ends_twice(ids: list[int], eos: int, spaces: frozenset[int]) -> bool:
    before = [token for token in ids[-_SPACES - 2 : -1] if token not in spaces]
    return ids[-1:] == before[-1:] == [eos]


def _one_eos(eos: int, spaces: frozenset[int], row: Any) -> dict[str, Any]:
    return {n: row[n][:-1] if _ends_twice(row[n], eos, spaces) else row[n] for n in _COLUMNS}


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    original(trainer, *args, **kwargs)
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    if getattr(tokenizer, "eos_token_id", None) is None:
        return
    ends = [tokenizer.eos_token + space for space in (" ", "\n", " \n", "\n\n")]
    after = [ids[1:] for ids in tokenizer(ends, add_special_tokens=False)["input_ids"]]
    spaces = frozenset(token for ids in after for token in ids) - {tokenizer.eos_token_id}
    correction = functools.partial(_one_eos, tokenizer.eos_token_id, spaces)
    _tokenized.correct(trainer, _COLUMNS, correction)


FIX = Fix(
    "dpo-double-eos",
    when="trl>=0.12,<0.27.2",
    wraps=(Wrap(f"{DPO}.__init__", _init, takes=("processing_class",)),),
    numerics=True,
)
