"""Under DeepSpeed, OnlineDPOTrainer cannot be built with LoRA.

With LoRA there is no reference model, but the trainer asks DeepSpeed for an engine for it anyway.
"""

from trl_compat.kit import Option, Package, Raises, repro


@repro(
    "online-dpo-deepspeed-lora",
    report="huggingface/trl#2410",
    trainer="online-dpo",
    needs=[Package("peft"), Option("peft_config")],
    strikes_in=["zero2", "zero3"],
    signature=Raises(AssertionError, "requires a model", at="prepare_deepspeed"),
    control={"lora": False},
)
def test_trains(tiny, lora=True):
    tiny.train(tiny.trainer(**({"peft_config": tiny.lora()} if lora else {})))
