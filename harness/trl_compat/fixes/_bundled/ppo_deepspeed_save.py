"""Under DeepSpeed, PPO's `save_model` reads the engine from an attribute that was never set.

It is now set, and under ZeRO-3 the engine gathers the weights. Needless from trl 0.11.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.ppo_deepspeed import save_model
from trl_compat.fixes._shared.trainer_paths import PPO, on_trainer

FIX = Fix(
    "ppo-deepspeed-save", when="trl>=0.10,<0.11", wraps=on_trainer(PPO, "save_model", save_model)
)
