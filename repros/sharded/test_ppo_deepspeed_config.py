"""Under DeepSpeed, PPO cannot save its model with transformers 5, so what was trained is lost.

To leave out the value model, it puts the bare policy in the place of DeepSpeed's engine. Trainer
then reads the policy's config as if it were DeepSpeed's.
"""

from trl_compat.kit import Raises, invariants, repro


@repro(
    "ppo-deepspeed-config",
    report="https://github.com/huggingface/trl/blob/v1.12.0/trl/experimental/ppo/ppo_trainer.py",
    trainer="ppo",
    strikes_in=["zero2", "zero3"],
    beside="deepspeed==0.18.5",
    not_in={"ddp": "There `ppo-ddp-save-policy` strikes."},
    signature=Raises(AttributeError, "Config' object has no attribute 'get'", at="save_model"),
    control={"save": False},
)
def test_saves_the_policy(tiny, save=True):
    trainer = tiny.train(tiny.trainer(max_steps=1))
    trained = tiny.weights(tiny.policy(trainer))

    if save:
        trainer.save_model(str(tiny.folder / "saved"))
        saved = tiny.weights(tiny.load(trainer, tiny.folder / "saved"))
        invariants.close("the saved model has the trained weights", saved, trained, 1e-6)
