"""Under DDP, PPO with LoRA crashes at its first step: it looks for the policy on the DDP wrapper.

With no reference model it turns the policy's adapter off to stand in for one, and the wrapper does
not pass on the attributes of the model inside it.
"""

from trl_compat.kit import Option, Package, Raises, repro


@repro(
    "ppo-ddp-lora",
    report="https://github.com/huggingface/trl/blob/v0.13.0/trl/trainer/ppo_trainer.py",
    trainer="ppo",
    needs=[Package("peft"), Option("peft_config")],
    strikes_in=["ddp"],
    not_in={"fsdp": "There PPO cannot generate, with or without LoRA."},
    signature=Raises(
        AttributeError,
        "'DistributedDataParallel' object has no attribute 'policy'",
        at="null_ref_context",
    ),
    control={"lora": False},
)
def test_trains(tiny, lora=True):
    trainer = tiny.trainer(peft_config=tiny.lora() if lora else None)
    names = list(trainer.model.state_dict())

    tiny.train(trainer)

    # Once the policy has moved, it differs from its reference.
    assert tiny.logged(trainer, "objective/kl")[-1] != 0
    assert list(trainer.model.state_dict()) == names
