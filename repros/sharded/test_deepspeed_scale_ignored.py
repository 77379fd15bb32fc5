"""Under DeepSpeed, the gradient is too small by the number of accumulation steps, or its square.

Trainer has divided the loss already, and tells DeepSpeed not to. DeepSpeed divides the gradient of
each of the model's outputs all the same. The logged loss is right.
"""

import dataclasses

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro


@repro(
    "deepspeed-scale-ignored",
    report="https://github.com/deepspeedai/DeepSpeed/pull/7724",
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Violates("accumulation does not shrink the update"),
    control={"steps": 1},
)
def test_accumulating_gives_the_same_update(tiny, steps=4):
    tiny.case = dataclasses.replace(tiny.case, trainer="sft")  # Any trainer would do.
    # With copies of one row, no way of weighing the batches can make a difference.
    copies = tiny.dataset(tiny.rows(1) * 16 * tiny.ranks.count)

    def update(steps):
        trainer = tiny.trainer(train_dataset=copies, gradient_accumulation_steps=steps, **PLAIN_SGD)
        return tiny.update(tiny.train(trainer))

    invariants.accumulated(update(steps), update(1), 1e-4)
