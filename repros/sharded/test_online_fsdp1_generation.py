"""Under FSDP1, RLOO, OnlineDPO and PPO crash as they generate.

`generate` calls the model inside FSDP's wrapper, so nothing gathers the weights that are outside
its layers, such as the embeddings.
"""

from trl_compat.kit import NoControl, Raises, Versions, engines, repro


@repro(
    "online-fsdp1-generation",
    report="https://github.com/huggingface/trl/blob/v0.17.0/trl/models/utils.py",
    trainer="rloo",
    also=("online-dpo", "ppo"),
    needs=[
        Versions(engines.RUNS_FSDP1, lacks="this stack runs FSDP2"),
        Versions("trl<0.22", lacks="from 0.22, trl's FSDP needs a torch on which this runs FSDP2"),
    ],
    strikes="trl>=0.9,<0.22",
    strikes_in=["fsdp"],
    beside="torch==2.5.1",
    signature=Raises(RuntimeError, "'weight' must be 2-D", at="generate"),
    control=NoControl("Any run that generates without vLLM is struck."),
    no_fix="Their loops were not written for FSDP1, and would have to be replaced. Use DeepSpeed "
    "or FSDP2.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
