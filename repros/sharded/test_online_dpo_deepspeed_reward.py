"""Under DeepSpeed, OnlineDPOTrainer cannot be built with a reward model.

trl has two functions called `prepare_deepspeed`, and calls one with the arguments of the other.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "online-dpo-deepspeed-reward",
    report="https://github.com/huggingface/trl/blob/v0.23.0/trl/trainer/online_dpo_trainer.py",
    trainer="online-dpo",
    strikes_in=["zero2"],
    signature=Raises(TypeError, "'Accelerator' and 'int'", at="prepare_deepspeed"),
    control=NoControl("Only a reward model reaches that call, and the kit's trainer needs one."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
