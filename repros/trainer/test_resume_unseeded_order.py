"""A run resumed in the middle of an epoch shuffles that epoch anew.

The order is drawn from torch's global generator, and a checkpoint does not hold the state which
that had when the epoch began. Some rows are then trained on twice and others not at all. Only the
first epoch can come out the same, if nothing else has drawn from the generator by then.
"""

from trl_compat.kit import Violates, invariants, repro

SAME_ROWS = "a resumed run sees the same rows"


@repro(
    "resume-unseeded-order",
    report="https://github.com/huggingface/transformers/blob/v4.37.2/src/transformers/trainer.py#L1789",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward"),
    strikes="transformers<4.38 accelerate>=0.26",
    signature=Violates(SAME_ROWS),
    control={"draws": 0},
)
def test_goes_on_in_the_same_order(tiny, draws=1):
    import torch

    # Within the first epoch, which `resume-first-epoch-order` spares.
    options = {"train_dataset": tiny.dataset(8 * tiny.ranks.count), "max_steps": 4}
    unbroken = tiny.trainer(save_strategy="steps", save_steps=1, **options)
    torch.rand(draws)  # As an evaluation does, or an earlier epoch.
    tiny.train(unbroken)
    resumed = tiny.trainer(**options)

    resumed.train(resume_from_checkpoint=f"{unbroken.args.output_dir}/checkpoint-1")

    seen, expected = ([row.ids for row in tiny.fed(run)] for run in (resumed, unbroken))
    invariants.equal(SAME_ROWS, seen, expected[2:])
