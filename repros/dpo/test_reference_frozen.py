"""DPO was suspected of updating its reference model. No release is known to."""

from trl_compat.kit import Package, Violates, invariants, repro

FROZEN = "the DPO reference does not change"


@repro(
    "dpo-reference-frozen",
    report="huggingface/trl#1849",
    trainer="dpo",
    needs=[Package("peft")],
    strikes="",
    signature=Violates(FROZEN),
    control={"train": False},
)
def test_reference_keeps_its_weights(tiny, train=True):
    separate = tiny.trainer(weight_decay=0.1)
    with_lora = tiny.trainer(weight_decay=0.1, peft_config=tiny.lora())

    def references():
        # With LoRA, the reference is the base model under the adapter.
        return tiny.weights(separate.ref_model), tiny.weights(with_lora.model, without=("lora_",))

    before = references()
    for trainer in (separate, with_lora) if train else ():
        trainer.train()
        assert tiny.weights_moved(trainer)

    for now, then in zip(references(), before):
        invariants.close(FROZEN, now, then, tolerance=0)
