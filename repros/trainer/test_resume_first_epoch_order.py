"""A run resumed in the middle of a later epoch goes on in the first epoch's order.

The loader that skips the finished batches counts its epochs from 0, and from accelerate 1.7 it
passes that on to the sampler. In that epoch some rows are trained on twice and others not at all.
"""

from trl_compat.kit import Versions, Violates, invariants, repro


@repro(
    "resume-first-epoch-order",
    report="https://github.com/huggingface/transformers/pull/40691",
    trainer="sft",
    also=("dpo", "orpo", "cpo", "reward", "online-dpo", "gkd", "prm", "xpo", "nash-md"),
    signature=Violates("a resumed run sees the same rows"),
    control={"stop": 1},
    # With a torch before 2.6, transformers 4.51 cannot load a checkpoint's random state at all.
    beside="torch==2.7.1",
    needs=[Versions("transformers>=4.38", lacks="seeded epochs came with transformers 4.38")],
)
def test_goes_on_in_the_same_order(tiny, stop=4):
    # Three steps an epoch.
    options = {"train_dataset": tiny.dataset(6 * tiny.ranks.count), "max_steps": stop + 2}
    unbroken = tiny.train(tiny.trainer(save_strategy="steps", save_steps=stop, **options))
    resumed = tiny.trainer(**options)

    resumed.train(resume_from_checkpoint=f"{unbroken.args.output_dir}/checkpoint-{stop}")

    seen, expected = ([row.ids for row in tiny.fed(run)] for run in (resumed, unbroken))
    invariants.equal("a resumed run sees the same rows", seen, expected[2 * stop :])
