"""DPO, KTO and the online trainers cannot be imported: an older torch has no `FSDPModule`.

torch 2.6 made that class public. trl imports it for every job, and names no least version of torch.
"""

from trl_compat.kit import NoControl, Raises, repro

MISSING = "cannot import name 'FSDPModule'"


@repro(
    "import-fsdp-module",
    report="https://github.com/huggingface/trl/blob/v0.29.1/trl/models/utils.py#L27",
    trainer="dpo",
    also=("kto", "online-dpo", "ppo", "rloo", "grpo", "gkd", "bco", "xpo", "nash-md"),
    signature=Raises(ImportError, MISSING, at="trl/models/utils.py")
    # trl's lazy modules pass an ImportError on as a RuntimeError.
    | Raises(RuntimeError, MISSING, at="trl/models/utils.py"),
    control=NoControl("The trainer always imports that module."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
