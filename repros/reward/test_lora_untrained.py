"""With LoRA and gradient checkpointing, RewardTrainer trains its score head and no adapter.

Reentrant checkpointing makes no backward pass through a layer whose inputs need no gradient, and
under LoRA the embeddings are frozen. The head is outside those layers, so the loss still falls.
"""

from trl_compat.kit import Package, Violates, invariants, repro


@repro(
    "reward-lora-untrained",
    report="huggingface/transformers#42489",
    trainer="reward",
    needs=[Package("peft")],
    only_with=["gradient_checkpointing"],
    not_in=dict.fromkeys(("zero2", "zero3", "fsdp"), "No engine takes two reentrant passes."),
    signature=Violates("the adapters are trained")
    | Violates("gradient checkpointing changes nothing"),
    control={"checkpointing": False},
)
def test_trains_the_adapters(tiny, checkpointing=True):
    trainer = tiny.trainer(peft_config=tiny.lora(), gradient_checkpointing=checkpointing)
    before = tiny.weights(tiny.policy(trainer), without=("score",))

    tiny.train(trainer)

    after = tiny.weights(tiny.policy(trainer), without=("score",))
    invariants.equal("the adapters are trained", bool((after != before).any()), True)
