"""Under ZeRO-3, PPO crashes at its second batch if it makes one pass over each.

DeepSpeed traces the modules of one forward pass, and reads the trace as the next begins. In
between, trl has generated and restored DeepSpeed's hooks, which gives the modules new numbers. GRPO
with LoRA can meet it too.
"""

from trl_compat.kit import Raises, repro


@repro(
    "ppo-zero3-trace",
    report="huggingface/trl#2304",
    trainer="ppo",
    also=("grpo",),
    strikes_in=["zero3"],
    signature=Raises(IndexError, "pop from an empty deque", at="record_parameters"),
    control={"passes": 2},
)
def test_trains(tiny, passes=1):
    tiny.train(tiny.trainer(num_ppo_epochs=passes, max_steps=3, train_dataset=tiny.dataset(16)))
