"""Under DDP, RewardTrainer with gradient checkpointing crashes: a variable is marked ready twice.

It scores the chosen and the rejected texts in two forward passes. Reentrant checkpointing gives
each a backward pass of its own, and DDP expects one gradient a weight.
"""

from trl_compat.kit import Raises, repro


@repro(
    "reward-ddp-reentrant",
    report="huggingface/trl#835",
    trainer="reward",
    strikes_in=["ddp"],
    not_in=dict.fromkeys(("zero2", "zero3", "fsdp"), "No engine takes two reentrant passes."),
    signature=Raises(RuntimeError, "Expected to mark a variable ready only once", at="backward"),
    control={"checkpointing": False},
)
def test_trains(tiny, checkpointing=True):
    trainer = tiny.trainer(gradient_checkpointing=checkpointing)

    tiny.train(trainer)

    assert tiny.policy(trainer).is_gradient_checkpointing == checkpointing
