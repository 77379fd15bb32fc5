"""Under DeepSpeed, PPO cannot save its model: it reads `self.deepspeed`, which it never sets."""

from trl_compat.kit import Raises, Versions, invariants, repro


@repro(
    "ppo-deepspeed-save",
    report="huggingface/trl#2025",
    trainer="ppo",
    needs=[Versions("trl>=0.10", lacks="PPO writes no checkpoints before trl 0.10")],
    strikes_in=["zero2", "zero3"],
    not_in={"ddp": "There `ppo-ddp-save-policy` strikes."},
    signature=Raises(AttributeError, "object has no attribute 'deepspeed'", at="save_model"),
    control={"save": False},
)
def test_saves_the_policy(tiny, save=True):
    trainer = tiny.train(tiny.trainer(max_steps=1))
    trained = tiny.weights(tiny.policy(trainer))

    if save:
        trainer.save_model(str(tiny.folder / "saved"))
        saved = tiny.weights(tiny.load(trainer, tiny.folder / "saved"))
        invariants.close("the saved model has the trained weights", saved, trained, 1e-6)
