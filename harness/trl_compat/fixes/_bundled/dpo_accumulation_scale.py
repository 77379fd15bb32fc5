"""The gradient of DPO, KTO, CPO and Reward is multiplied by the accumulation steps.

The loss is now divided by them, once. Skip this fix if your own subclass divides already. Needless
from transformers 4.53, and from 4.48 with trl 0.14.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.mean_loss import from_the_start

FIX = Fix(
    "dpo-accumulation-scale",
    when="trl>=0.12 transformers>=4.46,<4.48 | trl>=0.12,<0.14 transformers>=4.48.1,<4.53",
    wraps=from_the_start("DPO", "KTO", "CPO", "Reward"),
    numerics=True,
)
