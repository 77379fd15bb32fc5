"""A resumed QLoRA run trains its adapter in float32, not in bf16 as before (DPO from trl 0.29).

trl casts the adapter to bf16 when the trainer is built, and peft casts it back as it loads the
checkpoint. The run then takes more memory, and drifts from the unbroken one by about 1% of its
update.
"""

from pathlib import Path

from trl_compat.kit import Violates, invariants, quantised, repro

SAME = "a resumed run ends with the same weights"


@repro(
    "qlora-resume-dtype",
    report="https://github.com/huggingface/trl/blob/v0.26.0/trl/trainer/sft_trainer.py",
    trainer="sft",
    also=("dpo",),
    needs=quantised.NEEDS,
    not_in=dict.fromkeys(("zero2", "zero3", "fsdp"), "An engine takes bf16 only on a GPU."),
    signature=Violates(SAME),
    control={"in_4_bits": False},
)
def test_resumes(tiny, in_4_bits=True):
    def trainer(**options):
        model = quantised.model(tiny) if in_4_bits else tiny.model()
        for weight in model.parameters():  # transformers 4 makes the rest of it float16.
            weight.data = weight.data.float() if weight.is_floating_point() else weight.data
        options |= {"train_dataset": tiny.dataset(tiny.rows(1) * 16), "max_steps": 3}
        return tiny.trainer(model=model, peft_config=tiny.lora(), bf16=True, **options)

    unbroken = tiny.train(trainer(save_strategy="steps", save_steps=1))
    resumed = trainer()

    resumed.train(resume_from_checkpoint=str(Path(unbroken.args.output_dir, "checkpoint-1")))

    invariants.close(SAME, tiny.update(resumed), tiny.update(unbroken), 1e-5)
