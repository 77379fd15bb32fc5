"""Once `GRPOConfig` is imported, every config is asked for `model_init_kwargs`.

A config that has no such field now answers None. Needless from trl 0.19 or transformers 4.51.
"""

from trl_compat.fixes._engine.fix import Fix, Supply

_FIELD = "transformers.training_args:TrainingArguments.model_init_kwargs"

FIX = Fix(
    "grpo-config-spoils-others",
    when="trl>=0.17,<0.19 transformers<4.51",
    wraps=(Supply(_FIELD, lambda _: None),),
)
