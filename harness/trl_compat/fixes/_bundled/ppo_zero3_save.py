"""Under ZeRO-3, PPO's `save_model` asks the bare policy to gather its weights.

The engine now gathers them. From transformers 5, `ppo-deepspeed-config` takes its place.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.ppo_deepspeed import save_model
from trl_compat.fixes._shared.trainer_paths import PPO, on_trainer

FIX = Fix(
    "ppo-zero3-save",
    when="trl>=0.11,<1.13 transformers<5",
    wraps=on_trainer(PPO, "save_model", save_model),
)
