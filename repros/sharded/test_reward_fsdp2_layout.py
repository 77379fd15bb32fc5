"""Under FSDP2, RewardTrainer crashes as its model is sharded.

FSDP2 gives each module a new class. These releases derive their models for classification from
`ABC`, whose layout in memory rules that out.
"""

from trl_compat.kit import NoControl, Raises, Versions, engines, repro


@repro(
    "reward-fsdp2-layout",
    report="https://github.com/huggingface/transformers/blob/v4.54.0/src/transformers/modeling_layers.py",
    trainer="reward",
    needs=[Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1")],
    strikes="transformers>=4.54,<4.55.3",
    strikes_in=["fsdp"],
    signature=Raises(TypeError, "object layout differs", at="fully_shard"),
    control=NoControl("Any model with the generic head for classification is struck."),
    no_fix="The bases of a class cannot be swapped for ones of another layout. Pin "
    "transformers>=4.55.3.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
