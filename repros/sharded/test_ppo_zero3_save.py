"""Under ZeRO-3, PPO cannot save its model, so what was trained is lost.

To leave out the value model, it puts the bare policy in the place of DeepSpeed's engine. Only the
engine can gather the weights.
"""

from trl_compat.kit import Raises, invariants, repro


@repro(
    "ppo-zero3-save",
    report="huggingface/trl#2122",
    trainer="ppo",
    strikes_in=["zero3"],
    not_in={"ddp": "There `ppo-ddp-save-policy` strikes."},
    signature=Raises(
        AttributeError, "no attribute 'zero_gather_16bit_weights_on_model_save'", at="save_model"
    ),
    control={"save": False},
)
def test_saves_the_policy(tiny, save=True):
    trainer = tiny.train(tiny.trainer(max_steps=1))
    trained = tiny.weights(tiny.policy(trainer))

    if save:
        trainer.save_model(str(tiny.folder / "saved"))
        saved = tiny.weights(tiny.load(trainer, tiny.folder / "saved"))
        invariants.close("the saved model has the trained weights", saved, trained, 1e-6)
