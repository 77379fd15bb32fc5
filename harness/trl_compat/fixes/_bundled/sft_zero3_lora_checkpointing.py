"""Under ZeRO-3, non-reentrant gradient checkpointing takes LoRA's frozen weights for changed ones.

torch's comparison of their shapes is now left out. Needless from trl 0.28 or deepspeed 0.19.3.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.zero3_checkpointing import WRAPS

FIX = Fix("sft-zero3-lora-checkpointing", when="trl<0.28 torch>=2.5 deepspeed<0.19.3", wraps=WRAPS)
