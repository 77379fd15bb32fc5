"""With `precompute_ref_log_probs` and no reference model, the DPO loss stays at ln 2.

The precomputed values never reach the loss, and the policy stands in for the reference. The margin
is then always zero: the weights move, but nothing holds them near the reference.
"""

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro

SAME = "precomputed reference log-probs change nothing"


@repro(
    "dpo-precompute-ignored",
    report="huggingface/trl#2423",
    trainer="dpo",
    only_with=["precompute_ref_log_probs"],
    not_in={"zero3": "There trl refuses to precompute."},
    signature=Violates(SAME),
    control={"precompute": False},
)
def test_precomputing_changes_nothing(tiny, precompute=True):
    options = {"train_dataset": tiny.dataset(tiny.ranks.count), "per_device_train_batch_size": 1}
    options |= {"ref_model": None, "max_steps": 3, **PLAIN_SGD}

    precomputed, live = (
        tiny.train(tiny.trainer(precompute_ref_log_probs=way, **options))
        for way in (precompute, False)
    )

    invariants.close(SAME, tiny.losses(precomputed), tiny.losses(live), 2e-4)
    invariants.close(SAME, tiny.update(precomputed), tiny.update(live), 1e-4)
