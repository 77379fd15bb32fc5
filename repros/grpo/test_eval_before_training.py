"""GRPOTrainer cannot evaluate before it has trained, as with `eval_on_start=True`.

Most of its losses are divided by `current_gradient_accumulation_steps`, which only the training
loop sets. The default loss is spared.
"""

import math

from trl_compat.kit import Raises, Versions, repro


@repro(
    "grpo-eval-before-training",
    report="huggingface/trl#4669",
    trainer="grpo",
    needs=[Versions("trl>=0.17", lacks="a choice of loss came with trl 0.17")],
    not_in={"zero2": "Under ZeRO-2, Trainer refuses to evaluate before it has trained."},
    signature=Raises(
        AttributeError, "no attribute 'current_gradient_accumulation_steps'", at="prediction_step"
    ),
    control={"trained": True},
)
def test_evaluates(tiny, trained=False):
    trainer = tiny.trainer(eval_dataset=tiny.dataset(4), loss_type="dr_grpo")
    if trained:
        trainer.train()

    metrics = trainer.evaluate()

    assert math.isfinite(metrics["eval_loss"])
