"""Under DeepSpeed, SFT's gradient is too small by the number of accumulation steps.

The model divides its loss by the tokens of the whole update, and DeepSpeed divides it by the steps
again. The logged loss is right. Clipping bites later, and plain SGD takes smaller steps.
"""

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro


@repro(
    "sft-deepspeed-accumulation",
    report="https://github.com/huggingface/transformers/pull/35808",
    trainer="sft",
    strikes_in=["zero2", "zero3"],
    # A later one would crash before transformers 4.47.1, with `deepspeed-no-sync`.
    beside="deepspeed==0.15.4",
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
