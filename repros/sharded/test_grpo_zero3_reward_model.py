"""Under ZeRO-3, GRPO crashes when it calls a reward model.

Any model that is loaded once the config exists is split up. The reward model gets no engine, so
nothing gathers its weights.
"""

from trl_compat.kit import Raises, Versions, invariants, repro


@repro(
    "grpo-zero3-reward-model",
    report="huggingface/trl#3202",
    trainer="grpo",
    needs=[Versions("trl>=0.15", lacks="before trl 0.15, this fails without a reward model too")],
    strikes_in=["zero3"],
    signature=Raises(AssertionError, "Padding_idx must be within num_embeddings")
    | Raises(RuntimeError, "'weight' must be 2-D", at="trl/trainer/grpo_trainer.py"),
    control={"loaded_by_trainer": False},
)
def test_gives_the_rewards_of_a_whole_model(tiny, loaded_by_trainer=True):
    def rewards(model):
        return tiny.logged(tiny.train(tiny.trainer(reward_model=model)), "reward")

    given = rewards(tiny.scorer().name_or_path if loaded_by_trainer else tiny.scorer())

    invariants.close("the rewards are the same", given, rewards(tiny.scorer()), 1e-3)
