"""OnlineDPOTrainer cannot take a step: Trainer no longer has `use_apex`.

transformers 5 dropped mixed precision by Apex, and trl's training step still asks whether it is on.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "online-dpo-use-apex",
    report="https://github.com/huggingface/trl/pull/4139",
    trainer="online-dpo",
    also=["xpo", "nash-md"],
    signature=Raises(AttributeError, "no attribute 'use_apex'", at="training_step"),
    control=NoControl("Every training step reads it."),
    beside="tyro==0.8.5",  # With a later one, `import-missing-rich` strikes first.
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
