"""Under ZeRO-3, the first release of GRPO crashes after it has generated.

It splits the gathered weights up again while DeepSpeed still counts them as in use.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "grpo-zero3-active-weights",
    report="https://github.com/huggingface/trl/blob/v0.14.0/trl/models/utils.py",
    trainer="grpo",
    strikes="trl==0.14.0",
    strikes_in=["zero3"],
    signature=Raises(AssertionError, "active_sub_modules", at="free_param"),
    control=NoControl("Any run that generates without vLLM is struck."),
    no_fix="The next release rewrote how GRPO generates. Pin trl>=0.15.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
