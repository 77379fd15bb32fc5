"""Under ZeRO-2, gradient accumulation trains on the last batch of each update alone.

Each batch's gradient overwrites the sum of those before it. The logged loss is that of all the
batches, so nothing looks wrong. ZeRO-3, and ZeRO-2 with its optimizer offloaded, are spared.
"""

import dataclasses

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro


@repro(
    "zero2-accumulation-dropped",
    report="huggingface/accelerate#3877",
    strikes_in=["zero2"],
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
