"""Under DeepSpeed, OnlineDPO crashes before it generates.

It reads `config.is_encoder_decoder` from DeepSpeed's engine, whose `config` is a dict of its own.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "online-dpo-deepspeed-config",
    report="huggingface/trl#3016",
    trainer="online-dpo",
    strikes_in=["zero2", "zero3"],
    signature=Raises(
        AttributeError, "'dict' object has no attribute 'is_encoder_decoder'", at="_generate"
    ),
    control=NoControl("Any run that generates without vLLM is struck."),
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
