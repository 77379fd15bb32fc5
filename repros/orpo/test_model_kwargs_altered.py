"""ORPO, CPO and OnlineDPO write their defaults into the user's `model_init_kwargs`.

A script that uses the dict again then loads its next model with `device_map="auto"`.
"""

from trl_compat.kit import ONE_PROCESS, Option, Violates, invariants, repro


@repro(
    "orpo-model-kwargs-altered",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/experimental/orpo/"
    "orpo_trainer.py#L187",
    trainer="orpo",
    also=["cpo", "online-dpo"],
    needs=[Option("model_init_kwargs")],
    not_in=ONE_PROCESS,
    signature=Violates("it does not alter model_init_kwargs"),
    control={"as_copy": True},
    only_with=["model_init_kwargs"],
)
def test_leaves_the_dict(tiny, as_copy=False):
    ours = {"attn_implementation": "eager"}

    folder = tiny.model().name_or_path
    tiny.train(tiny.trainer(model=folder, model_init_kwargs=ours.copy() if as_copy else ours))

    invariants.equal("it does not alter model_init_kwargs", ours, {"attn_implementation": "eager"})
