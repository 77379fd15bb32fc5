"""Under FSDP2, a resumed LoRA run has lost all of the adapter but the first rank's part.

With `FULL_STATE_DICT`, accelerate writes that rank's shards and calls them the adapter. The other
ranks go on from fresh weights, without a warning. FSDP1 is spared.
"""

import dataclasses
from pathlib import Path

from trl_compat.kit import Package, Versions, Violates, engines, invariants, repro

SAME = "a resumed run ends with the same weights"


@repro(
    "fsdp2-lora-resume",
    report="https://github.com/huggingface/accelerate/pull/4206",
    needs=[Package("peft"), Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1")],
    strikes="accelerate<1.15",
    strikes_in=["fsdp"],
    signature=Violates(SAME),
    control={"lora": False},
    no_fix="A patch would change what a checkpoint holds, so that only patched jobs could read "
    "it. Pin accelerate>=1.15.",
)
def test_resumes(tiny, lora=True):
    tiny.case = dataclasses.replace(tiny.case, trainer="sft")  # Any trainer would do.

    def trainer(**options):
        options |= {"peft_config": tiny.lora()} if lora else {}
        return tiny.trainer(train_dataset=tiny.dataset(tiny.rows(1) * 16), **options)

    unbroken = tiny.train(trainer(save_strategy="steps", save_steps=1))
    resumed = trainer()

    resumed.train(resume_from_checkpoint=str(Path(unbroken.args.output_dir, "checkpoint-1")))

    invariants.close(SAME, tiny.update(resumed), tiny.update(unbroken), 1e-5)
