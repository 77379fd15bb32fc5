"""A run resumed in mid-epoch skips that epoch's last update, if it has fewer batches than the rest.

Trainer counts batches from the checkpoint on, and so does not notice the epoch's end. Their
gradients go into the next epoch's first update. In the last epoch they are lost, and so is the
final checkpoint.
"""

from trl_compat.kit import Versions, Violates, invariants, repro


@repro(
    "resume-skips-update",
    report="huggingface/transformers#38939",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward", "online-dpo", "bco", "xpo", "nash-md"),
    only_with=["gradient_accumulation_steps"],
    signature=Violates("a resumed run ends at the same step")
    | Violates("a resumed run sees the same rows"),  # An online trainer then samples others.
    control={"batches": 4},
    needs=[Versions("transformers>=4.52", lacks="a shorter last update counts from 4.52")],
    beside="torch==2.7.1",  # These releases refuse to resume with a torch before 2.6.
)
def test_ends_at_the_same_step(tiny, batches=5):
    options = {
        "train_dataset": tiny.dataset(2 * batches * tiny.ranks.count),
        "gradient_accumulation_steps": 2,
        "num_train_epochs": 1,
        "max_steps": -1,
    }
    unbroken = tiny.train(tiny.trainer(save_strategy="steps", save_steps=1, **options))
    resumed = tiny.trainer(**options)

    resumed.train(resume_from_checkpoint=f"{unbroken.args.output_dir}/checkpoint-1")

    steps = (resumed.state.global_step, unbroken.state.global_step)
    invariants.equal("a resumed run ends at the same step", *steps)
