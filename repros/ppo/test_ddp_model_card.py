"""Under DDP, PPO crashes at its first checkpoint while it writes a model card.

The trainer keeps the DDP wrapper as its model, and the card reads `config` from it. The run ends
before the checkpoint is written.
"""

from pathlib import Path

from trl_compat.kit import Raises, Versions, repro


@repro(
    "ppo-ddp-model-card",
    report="https://github.com/modelscope/ms-swift/pull/5822",
    trainer="ppo",
    needs=[Versions("trl>=0.10", lacks="PPO writes no checkpoints before trl 0.10")],
    strikes_in=["ddp"],
    not_in={"fsdp": "There PPO cannot generate."},
    signature=Raises(
        AttributeError,
        "'DistributedDataParallel' object has no attribute 'config'",
        at="create_model_card",
    ),
    control={"save_strategy": "no"},
)
def test_saves_checkpoints(tiny, save_strategy="steps"):
    trainer = tiny.trainer(save_strategy=save_strategy, save_steps=1)
    wrapper, output = trainer.model, Path(trainer.args.output_dir)

    trainer.train()

    assert tiny.weights_moved(trainer)
    assert tiny.in_step(trainer)
    assert trainer.model is wrapper
    if save_strategy == "steps":
        saved = tiny.load(trainer, output / "checkpoint-2")
        assert tiny.weights(saved).equal(tiny.weights(tiny.policy(trainer)))
