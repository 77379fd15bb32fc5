"""SFT takes the dictionary that `apply_chat_template` gives in transformers 5 for a list of ids.

While SFT prepares its data the method gives a list again, unless it is asked for a dictionary. The
trainer's own tokenizer is unchanged. Needless from trl 0.27.1.
"""

from __future__ import annotations

import copy
import functools
from typing import Any

from trl_compat.fixes._fix import Fix
from trl_compat.fixes._preparing import with_tokenizer


def _giving_lists(tokenizer: Any) -> Any:
    if not hasattr(tokenizer, "apply_chat_template"):
        return tokenizer
    twin = copy.copy(tokenizer)
    twin.apply_chat_template = functools.partial(tokenizer.apply_chat_template, return_dict=False)
    return twin


FIX = Fix(
    "sft-chat-prompt-trained",
    when="trl>=0.19,<0.27.1 transformers>=5",
    wraps=(with_tokenizer(_giving_lists, takes="processing_class"),),
    numerics=True,
)
