"""Under DeepSpeed, DPO's gradient is too small by the number of accumulation steps.

Trainer divides the loss by the steps before the backward pass, and DeepSpeed divides it again. The
logged loss is right. Clipping bites later, and plain SGD takes smaller steps.
"""

from trl_compat.kit import PLAIN_SGD, SHARDED_ONLY, Violates, contract, invariants, repro


@contract("sharded-copies", trainers=["kto", "cpo"], thorough=True, **SHARDED_ONLY)
@repro(
    "dpo-deepspeed-accumulation",
    report="https://github.com/huggingface/transformers/pull/35808",
    trainer="dpo",
    also=("kto", "cpo"),
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Violates("accumulation does not shrink the update"),
    control={"steps": 1},
)
def test_accumulating_gives_the_same_update(tiny, steps=4):
    """Accumulating copies of a batch gives the update of that batch."""
    # With copies of one row, no way of weighing the batches can make a difference.
    copies = tiny.dataset(tiny.rows(1) * 16 * tiny.ranks.count)

    def update(steps):
        trainer = tiny.trainer(train_dataset=copies, gradient_accumulation_steps=steps, **PLAIN_SGD)
        return tiny.update(tiny.train(trainer))

    invariants.accumulated(update(steps), update(1), 1e-4)
