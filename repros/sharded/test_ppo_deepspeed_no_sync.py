"""Under ZeRO-2 and ZeRO-3, PPO crashes if it accumulates gradients.

`accelerator.accumulate` enters the `no_sync` that DeepSpeed 0.16 added, which refuses to run where
gradients are partitioned. PPO has its own loop, so the cure in transformers' loop passed it by.
"""

from trl_compat.kit import Raises, repro


@repro(
    "ppo-deepspeed-no-sync",
    report="huggingface/accelerate#3481",
    trainer="ppo",
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Raises(AssertionError, "no_sync context manager is incompatible", at="no_sync"),
    control={"steps": 1},
)
def test_accumulates(tiny, steps=2):
    rows = tiny.dataset(32)  # accelerate skips `no_sync` for a loader's last batch.

    tiny.train(tiny.trainer(train_dataset=rows, max_steps=1, gradient_accumulation_steps=steps))
