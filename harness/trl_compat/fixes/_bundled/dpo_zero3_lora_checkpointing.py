"""Under ZeRO-3, the default gradient checkpointing takes LoRA's frozen weights for changed ones.

torch's comparison of their shapes is now left out. Needless from trl 1.9 or deepspeed 0.19.3.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.zero3_checkpointing import WRAPS

FIX = Fix(
    "dpo-zero3-lora-checkpointing", when="trl>=0.27,<1.9 torch>=2.5 deepspeed<0.19.3", wraps=WRAPS
)
