"""The trainers cannot be built: models no longer have `warnings_issued`.

trl writes to that dictionary to turn off a warning about counting tokens. transformers 5.1 removed
both, and trl sets no upper bound.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "dpo-warnings-issued",
    report="https://github.com/huggingface/trl/pull/4960",
    trainer="dpo",
    also=("kto", "orpo", "cpo", "reward", "online-dpo", "grpo", "rloo", "bco", "xpo", "nash-md"),
    signature=Raises(AttributeError, "object has no attribute 'warnings_issued'", at="__init__"),
    control=NoControl("The trainer always writes to it."),
)
def test_trains(tiny):
    trainer = tiny.trainer()

    trainer.train()

    assert tiny.weights_moved(trainer)
