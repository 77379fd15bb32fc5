"""To accumulate gradients, PPO enters DeepSpeed's `no_sync`, which ZeRO-2 and ZeRO-3 refuse.

It is no longer entered. Needless from accelerate 1.9.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.deepspeed_no_sync import SKIP_NO_SYNC

FIX = Fix(
    "ppo-deepspeed-no-sync",
    when="trl>=0.9,<1.13 deepspeed>=0.16 accelerate<1.9",
    wraps=(SKIP_NO_SYNC,),
)
