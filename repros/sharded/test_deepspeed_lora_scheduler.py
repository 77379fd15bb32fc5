"""Under DeepSpeed, LoRA crashes at the scheduler's first step.

Trainer makes one group of weights with decay and one without, which LoRA leaves empty. DeepSpeed
drops that group after the scheduler has counted it, and from 2.10 torch demands equal counts.
"""

from trl_compat.kit import SHARDED_ONLY, Package, Raises, contract, invariants, repro


@contract(
    "sharded-lora-schedule",
    trainers=["dpo", "kto", "reward", "grpo"],
    thorough=True,
    needs=[Package("peft")],
    **SHARDED_ONLY,
)
@repro(
    "deepspeed-lora-scheduler",
    report="https://github.com/huggingface/transformers/pull/43692",
    trainer="sft",
    also=("dpo", "kto", "reward", "grpo"),
    needs=[Package("peft")],
    strikes_in=["zero2", "zero3"],
    signature=Raises(ValueError, "zip() argument 2 is longer than argument 1", at="_update_lr"),
    control={"lora": False},
)
def test_follows_the_schedule(tiny, lora=True):
    """With LoRA, the learning rate follows its schedule."""
    adapter = {"peft_config": tiny.lora()} if lora else {}

    trainer = tiny.train(tiny.trainer(lr_scheduler_type="linear", **adapter))

    rates = {group["lr"] for group in trainer.optimizer.param_groups}
    invariants.equal("a linear schedule ends at zero", rates, {0})
