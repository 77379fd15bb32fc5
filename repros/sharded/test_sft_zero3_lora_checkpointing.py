"""Under ZeRO-3, SFT with LoRA crashes if gradient checkpointing is not reentrant.

ZeRO-3 empties a frozen weight as soon as its layer has been recomputed, and torch then finds that
its shape has changed. Many recipes set `use_reentrant=False`. From trl 0.27 it is the default.
"""

from trl_compat.kit import PLAIN_SGD, Package, Raises, invariants, repro


@repro(
    "sft-zero3-lora-checkpointing",
    report="huggingface/trl#2514",
    trainer="sft",
    needs=[Package("peft")],
    strikes_in=["zero3"],
    only_with=["gradient_checkpointing_kwargs"],
    signature=Raises("CheckpointError", "Recomputed values for the following tensors have"),
    control={"reentrant": True},
)
def test_gives_the_same_update(tiny, reentrant=False):
    def update(**options):
        trainer = tiny.trainer(peft_config=tiny.lora(), **options, **PLAIN_SGD)
        # A trained weight without decay, so that `deepspeed-lora-scheduler` does not strike.
        trainer.model.get_base_model().model.norm.requires_grad_(True)
        return tiny.update(tiny.train(trainer))

    kind = {"use_reentrant": reentrant}
    checkpointed = update(gradient_checkpointing=True, gradient_checkpointing_kwargs=kind)

    invariants.close("gradient checkpointing changes nothing", checkpointed, update(), 1e-4)
