"""SFT takes the dictionary that `apply_chat_template` gives in transformers 5 for a list of ids.

While SFT prepares its data the method gives a list again, unless it is asked for a dictionary. The
trainer's own tokenizer is unchanged. Needless from trl 0.27.1.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.preparing import CHAT_AS_LISTS

FIX = Fix(
    "sft-chat-prompt-trained",
    when="trl>=0.20,<0.27.1 transformers>=5",
    wraps=(CHAT_AS_LISTS,),
    numerics=True,
)
