"""KTOTrainer cannot start: its `_get_train_sampler` refuses the dataset that Trainer passes.

The argument came with transformers 4.52, and trl sets no upper bound on transformers.
"""

from trl_compat.kit import NoControl, Raises, repro

REFUSED = "_get_train_sampler() takes 1 positional argument but 2 were given"


@repro(
    "kto-train-sampler",
    report="https://github.com/huggingface/trl/blob/v0.17.0/trl/trainer/kto_trainer.py#L1500",
    trainer="kto",
    also=["bco"],
    signature=Raises(TypeError, REFUSED, at="get_train_dataloader"),
    control=NoControl("Every run builds that sampler."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
