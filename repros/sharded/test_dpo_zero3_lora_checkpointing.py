"""Under ZeRO-3, DPO with LoRA crashes with the default gradient checkpointing.

trl 0.27 made the non-reentrant kind the default, and 0.28 went back for SFT alone. ZeRO-3 empties a
frozen weight as soon as its layer has been recomputed, and torch finds that its shape has changed.
"""

from trl_compat.kit import PLAIN_SGD, SHARDED_ONLY, Package, Raises, contract, invariants, repro


@contract(
    "sharded-lora-checkpointing",
    trainers=["reward", "grpo", "rloo", "kto"],
    thorough=True,
    needs=[Package("peft")],
    **SHARDED_ONLY,
)
@repro(
    "dpo-zero3-lora-checkpointing",
    report="huggingface/transformers#47254",
    trainer="dpo",
    also=("grpo", "rloo", "kto"),
    needs=[Package("peft")],
    strikes_in=["zero3"],
    only_with=["gradient_checkpointing"],
    signature=Raises("CheckpointError", "Recomputed values for the following tensors have"),
    control={"checkpointing": False},
)
def test_gives_the_same_update(tiny, checkpointing=True):
    """With LoRA, gradient checkpointing leaves the update unchanged."""

    def update(checkpointing):
        options = {"peft_config": tiny.lora(), "gradient_checkpointing": checkpointing}
        return tiny.update(tiny.train(tiny.trainer(**options, **PLAIN_SGD)))

    checkpointed = update(checkpointing)

    invariants.close("gradient checkpointing changes nothing", checkpointed, update(False), 1e-4)
