"""Under FSDP1, GRPO crashes as it generates.

`generate` calls the model inside FSDP's wrapper, so nothing gathers the weights that are outside
its layers, such as the embeddings.
"""

from trl_compat.kit import NoControl, Raises, Versions, engines, invariants, repro


@repro(
    "grpo-fsdp-generation",
    report="huggingface/trl#2796",
    trainer="grpo",
    needs=[Versions(engines.RUNS_FSDP1, lacks="this stack runs FSDP2")],
    strikes_in=["fsdp"],
    beside="torch==2.5.1",
    signature=Raises(RuntimeError, "'weight' must be 2-D", at="generate"),
    control=NoControl("Any run that generates without vLLM is struck."),
)
def test_starts_level_with_its_reference(tiny):
    trainer = tiny.train(tiny.trainer(beta=0.04))

    first = tiny.logged(trainer, "kl")[0]
    invariants.holds("the first KL is zero", abs(first) < 1e-6, expected=0, observed=first)
