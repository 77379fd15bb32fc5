"""Under DDP, PPO cannot save its model: it looks for the policy on the DDP wrapper.

The trainer keeps the wrapper as its model, so each checkpoint and the final save crash, and what
was trained is lost.
"""

from trl_compat.kit import Raises, Versions, repro


@repro(
    "ppo-ddp-save-policy",
    report="huggingface/trl#2375",
    trainer="ppo",
    needs=[Versions("trl>=0.10", lacks="PPO writes no checkpoints before trl 0.10")],
    strikes_in=["ddp"],
    not_in={"fsdp": "There PPO cannot generate."},
    signature=Raises(
        AttributeError,
        "'DistributedDataParallel' object has no attribute 'policy'",
        at="save_model",
    )
    # From trl 0.29 the whole wrapper is saved in the policy's place, and safetensors refuses it.
    | Raises(RuntimeError, "'module.critic_backbone.", at="save_model"),
    control={"save": False},
)
def test_saves_the_policy(tiny, save=True):
    trainer = tiny.trainer()
    wrapper = trainer.model
    trainer.train()

    if save:
        trainer.save_model(str(tiny.folder / "saved"))
        saved = tiny.load(trainer, tiny.folder / "saved")
        assert tiny.weights(saved).equal(tiny.weights(tiny.policy(trainer)))

    assert trainer.model is wrapper
    trainer.train()
    assert tiny.in_step(trainer)
