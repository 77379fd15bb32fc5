"""Under ZeRO-2 and ZeRO-3, gradient accumulation crashes at the first batch.

accelerate enters a model's `no_sync` if it has one. DeepSpeed 0.16 gave its engine one, which
refuses to run where gradients are partitioned. transformers 4.46.2 enters it without accumulation
too.
"""

from trl_compat.kit import SHARDED_ONLY, Raises, contract, repro


@contract(
    "sharded-accumulates",
    trainers=["dpo", "kto", "orpo", "cpo", "reward"],
    thorough=True,
    **SHARDED_ONLY,
)
@repro(
    "deepspeed-no-sync",
    report="deepspeedai/DeepSpeed#6793",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward"),
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Raises(AssertionError, "no_sync context manager is incompatible", at="no_sync"),
    control={"steps": 1},
)
def test_accumulates(tiny, steps=2):
    """It trains with gradient accumulation."""
    tiny.train(tiny.trainer(train_dataset=tiny.dataset(16), gradient_accumulation_steps=steps))
