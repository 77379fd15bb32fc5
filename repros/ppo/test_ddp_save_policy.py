"""Under DDP, PPO cannot save its model: it looks for the policy on the DDP wrapper.

The trainer keeps the wrapper as its model, so each checkpoint and the final save crash, and what
was trained is lost.
"""

import contextlib

from trl_compat.kit import Raises, Versions, repro


@repro(
    "ppo-ddp-save-policy",
    report="huggingface/trl#2375",
    trainer="ppo",
    needs=[Versions("trl>=0.10", lacks="PPO writes no checkpoints before trl 0.10")],
    strikes="trl>=0.10,<1.13",
    strikes_in=["ddp"],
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
    if tiny.fixed() and tiny.ranks.count > 1:
        wrapper_is_back_after_a_failed_save(tiny, trainer)
        stands_down_when_weights_are_sharded(trainer)


def wrapper_is_back_after_a_failed_save(tiny, trainer):
    import pytest

    wrapper = trainer.model
    if tiny.ranks.mine == 0:
        (tiny.folder / "a-file").touch()
        with pytest.raises(NotADirectoryError):
            trainer.save_model(str(tiny.folder / "a-file" / "saved"))
    assert trainer.model is wrapper


def stands_down_when_weights_are_sharded(trainer):
    import pytest

    # Neither runs on CPU, so this sets the flags by which the trainer itself tells.
    # What upstream's own save does next is not the point.
    for flag in ("is_fsdp_enabled", "is_deepspeed_enabled"):
        setattr(trainer, flag, True)
        with pytest.warns(match="stand down"), contextlib.suppress(AttributeError):
            trainer.save_model()
        setattr(trainer, flag, False)
