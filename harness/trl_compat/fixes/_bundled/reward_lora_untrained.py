"""With LoRA and gradient checkpointing, RewardTrainer trains the score head and no adapter.

The embeddings' output now requires a gradient, so the adapters get theirs. Needless from trl 0.22
or transformers 5.
"""

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared import adapter_gradients

FIX = Fix(
    "reward-lora-untrained",
    when="trl<0.22 transformers<5",
    wraps=(Wrap("trl.trainer.reward_trainer:RewardTrainer.train", adapter_gradients.train),),
    numerics=True,
)
