"""Under ZeRO-3, DPO with `sync_ref_model` crashes when it first updates the reference.

It gathers the trained weights, and adds them to the reference's, which are still empty.
"""

from trl_compat.kit import Option, Raises, invariants, repro


@repro(
    "dpo-zero3-sync-reference",
    report="huggingface/trl#1971",
    trainer="dpo",
    needs=[Option("sync_ref_model")],
    strikes_in=["zero3"],
    only_with=["sync_ref_model"],
    signature=Raises(RuntimeError, "The size of tensor a (0) must match", at="_sync_target_model"),
    control={"sync": False},
)
def test_moves_the_reference(tiny, sync=True):
    trainer = tiny.trainer(sync_ref_model=sync, ref_model_sync_steps=2, ref_model_mixup_alpha=0.25)
    before = tiny.weights(tiny.reference(trainer))

    tiny.train(trainer)

    moved = tiny.weights(tiny.reference(trainer)) - before
    due = tiny.update(trainer) * (0.25 if sync else 0)
    invariants.close("the reference moves by its share", moved, due, 1e-3)
