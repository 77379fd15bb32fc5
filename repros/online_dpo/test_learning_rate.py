"""OnlineDPOTrainer crashes after its first step: its logging method refuses `learning_rate`.

Trainer passes that argument from transformers 4.51, and trl has a copy of the older method.
"""

from trl_compat.kit import NoControl, Raises, repro

REFUSED = "_maybe_log_save_evaluate() got an unexpected keyword argument 'learning_rate'"


@repro(
    "online-dpo-learning-rate",
    # It is reported in a comment there.
    report="https://github.com/huggingface/trl/pull/2476",
    trainer="online-dpo",
    also=["xpo", "nash-md"],
    signature=Raises(TypeError, REFUSED, at="_inner_training_loop"),
    control=NoControl("Trainer calls that method after every step."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
