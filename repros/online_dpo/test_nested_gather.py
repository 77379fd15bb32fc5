"""OnlineDPOTrainer crashes when it first logs: Trainer no longer has `_nested_gather`.

transformers 5.2 made that private method a function of `trainer_pt_utils`.
"""

from trl_compat.kit import Raises, repro


@repro(
    "online-dpo-nested-gather",
    report="https://github.com/huggingface/trl/pull/4981",
    trainer="online-dpo",
    also=["xpo", "nash-md"],
    signature=Raises(AttributeError, "no attribute '_nested_gather'"),
    control={"logging": "no"},
    beside="tyro==0.8.5",  # With a later one, `import-missing-rich` strikes first.
)
def test_trains_and_logs(tiny, logging="steps"):
    trainer = tiny.trainer(logging_strategy=logging)

    trainer.train()

    assert tiny.weights_moved(trainer)
    assert len(tiny.losses(trainer)) == (2 if logging == "steps" else 0)
