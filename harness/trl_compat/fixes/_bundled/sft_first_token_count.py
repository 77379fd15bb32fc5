"""Trainer divides SFT's loss by a count that includes each row's first token, which is no target.

It now counts the labels that are predicted. The batches themselves are unchanged, and so is the
count that a `compute_loss_func` gets. Needless from transformers 5.10.1.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.token_count import COUNT_TARGETS

FIX = Fix(
    "sft-first-token-count",
    when="transformers>=4.46.2,<5.10.1,!=4.47.0,!=4.48.0",
    wraps=COUNT_TARGETS,
    numerics=True,
    measured_under=("DeepSpeed", "FSDP"),
)
