"""To accumulate gradients, Trainer enters DeepSpeed's `no_sync`, which ZeRO-2 and ZeRO-3 refuse.

It is no longer entered. Needless from transformers 4.47.1 or accelerate 1.9.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.deepspeed_no_sync import SKIP_NO_SYNC

FIX = Fix(
    "deepspeed-no-sync",
    when="deepspeed>=0.16 transformers<4.47.1 accelerate<1.9",
    wraps=(SKIP_NO_SYNC,),
)
