"""Under ZeRO-3, PPO, RLOO and OnlineDPO crash after they have generated.

trl removes DeepSpeed's hooks to generate, and restores them with a private method that DeepSpeed
has renamed. GRPO does the same in trl 0.14.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "zero3-hooks-renamed",
    report="huggingface/trl#2962",
    trainer="ppo",
    also=("rloo", "online-dpo"),
    strikes_in=["zero3"],
    signature=Raises(AttributeError, "no attribute '_register_hooks_recursively'", at="add_hooks"),
    control=NoControl("Any run that gathers the weights to generate is struck."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer(max_steps=1))
