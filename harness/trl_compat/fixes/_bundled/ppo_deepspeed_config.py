"""Under DeepSpeed, PPO's `save_model` puts the policy where transformers 5 expects the engine.

The engine now stays there, and gives the policy's weights. No release cured it before PPO left trl
in 1.13.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.ppo_deepspeed import save_model
from trl_compat.fixes._shared.trainer_paths import PPO, on_trainer

FIX = Fix(
    "ppo-deepspeed-config",
    when="trl<1.13 transformers>=5",
    wraps=on_trainer(PPO, "save_model", save_model),
)
