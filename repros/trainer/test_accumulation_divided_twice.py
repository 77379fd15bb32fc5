"""Gradient accumulation divides the gradient by the number of steps twice.

Trainer scales each batch's loss itself, and also tells accelerate the number of steps, by which
that divides again. The logged loss is right. The gradient is too small, so clipping bites later
and plain SGD takes smaller steps.
"""

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro


@repro(
    "accumulation-divided-twice",
    report="https://github.com/huggingface/transformers/blob/v5.4.0/src/transformers/trainer.py#L768",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward", "bco"),
    only_with=["gradient_accumulation_steps"],
    signature=Violates("accumulation does not shrink the update"),
    control={"steps": 1},
)
def test_accumulating_gives_the_same_update(tiny, steps=4):
    # With copies of one row, no way of weighing the batches can make a difference.
    copies = tiny.dataset(tiny.rows(1) * 16 * tiny.ranks.count)

    def update(steps):
        trainer = tiny.trainer(train_dataset=copies, gradient_accumulation_steps=steps, **PLAIN_SGD)
        return tiny.update(tiny.train(trainer))

    invariants.accumulated(update(steps), update(1), 1e-4)
