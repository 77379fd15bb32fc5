"""In a script that also imports `GRPOConfig`, the configs of other trainers cannot be built.

That import adds `model_init_kwargs` to a list that every `TrainingArguments` reads, though the
configs of Reward, PPO, RLOO and OnlineDPO, among others, have no such field.
"""

import importlib

from trl_compat.kit import Raises, Versions, repro


@repro(
    "grpo-config-spoils-others",
    report="https://github.com/huggingface/trl/blob/v0.17.0/trl/trainer/grpo_config.py#L171",
    trainer="reward",
    needs=[Versions("trl>=0.14", lacks="GRPO came with trl 0.14")],
    signature=Raises(AttributeError, "no attribute 'model_init_kwargs'", at="__post_init__"),
    control={"imports_grpo": False},
)
def test_trains_a_reward_model_first(tiny, imports_grpo=True):
    if imports_grpo:
        importlib.import_module("trl.trainer.grpo_config")

    tiny.train(tiny.trainer())
