"""PPO ignores `bf16` and `fp16`, and trains in full precision.

It makes an Accelerator of its own, and leaves that to read the precision from the environment.
From transformers 5, a config no longer puts it there. `accelerate launch --mixed_precision` does.
"""

import os

from trl_compat.kit import Violates, invariants, repro

INVARIANT = "bf16 computes in bf16"


@repro(
    "ppo-precision-ignored",
    report="https://github.com/huggingface/trl/blob/v1.9.2/trl/experimental/ppo/ppo_trainer.py#L460",
    trainer="ppo",
    only_with=["bf16", "fp16"],
    not_in=dict.fromkeys(("zero2", "zero3", "fsdp"), "An engine takes bf16 only on a GPU."),
    signature=Violates(INVARIANT),
    control={"launcher_says_so": True},
)
def test_trains_in_bf16(tiny, launcher_says_so=False):
    import torch

    if launcher_says_so:
        os.environ["ACCELERATE_MIXED_PRECISION"] = "bf16"
    trainer = tiny.trainer(bf16=True)
    types = set()
    head = tiny.policy(trainer).get_output_embeddings()
    head.register_forward_hook(lambda _module, _inputs, logits: types.add(logits.dtype))

    tiny.train(trainer)

    invariants.holds(INVARIANT, torch.bfloat16 in types, expected=torch.bfloat16, observed=types)
