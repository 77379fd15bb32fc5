"""Under DeepSpeed, RewardTrainer crashes with reentrant gradient checkpointing, the default kind.

It scores the chosen and the rejected texts in two forward passes. Reentrant checkpointing gives
each a backward pass of its own, and DeepSpeed expects one gradient a weight.
"""

from trl_compat.kit import Raises, repro


@repro(
    "reward-deepspeed-reentrant",
    report="huggingface/trl#835",
    trainer="reward",
    strikes="trl<0.24",
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_checkpointing"],
    signature=Raises(AssertionError, "has already been reduced")
    | Raises(AssertionError, "", at="__reduce_and_partition_ipg_grads"),
    control={"checkpointing": False},
    no_fix="The other kind of checkpointing has faults of its own under ZeRO-3. Pin trl>=0.24, "
    "which makes one pass.",
)
def test_trains(tiny, checkpointing=True):
    tiny.train(tiny.trainer(gradient_checkpointing=checkpointing))
