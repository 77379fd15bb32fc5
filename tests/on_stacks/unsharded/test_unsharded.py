"""Cases that train well, but not in the way that their mode says."""

from trl_compat.kit import contract, engines


@contract("stage-one-short", trainers=["sft"], sharded=True)
def test_a_lower_stage(tiny):
    """It runs under DeepSpeed, one stage lower than its mode: ZeRO-3 becomes ZeRO-2."""
    tiny.train(tiny.trainer(deepspeed=engines.zero_config(2)))
