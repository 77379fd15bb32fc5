"""Under FSDP2, DPO crashes as it prepares the reference model.

trl wraps that model in FSDP1 whichever version the job uses, and passes it FSDP2's settings. So
does each trainer that shares the code, such as GRPO with a `beta`. FSDP1 is spared.
"""

import math

from trl_compat.kit import NoControl, Raises, Versions, engines, invariants, repro


@repro(
    "dpo-fsdp2-reference",
    report="huggingface/trl#3581",
    trainer="dpo",
    also=("rloo", "online-dpo"),
    needs=[Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1")],
    strikes_in=["fsdp"],
    beside="transformers==4.56.2 torch==2.7.1",
    signature=Raises(KeyError, "True", at="prepare_fsdp")
    # With mixed precision, as in the report, another setting is read first.
    | Raises(AttributeError, "no attribute '_module_classes_to_ignore'", at="prepare_fsdp"),
    control=NoControl("Any run with a reference model is struck."),
)
def test_starts_level_with_its_reference(tiny):
    trainer = tiny.train(tiny.trainer())

    invariants.close("the first DPO loss is ln 2", tiny.losses(trainer)[0], math.log(2), 2e-4)
