"""Under ZeRO-3, DPO with `precompute_ref_log_probs` crashes, or reuses another model's values.

The model is split up as it loads. The trainer runs it while it is being built, before there is an
engine to gather the weights. Where a reference model has an engine, the cached values are named
after its empty weights, and so are taken for any model's. Until trl 0.29 it refused the option.
"""

import math

from trl_compat.kit import Raises, Versions, Violates, invariants, repro


@repro(
    "dpo-zero3-precompute",
    report="https://github.com/huggingface/trl/pull/6403",
    trainer="dpo",
    needs=[Versions("trl>=0.29", lacks="trl refuses to precompute under ZeRO-3 before 0.29")],
    strikes_in=["zero3"],
    only_with=["precompute_ref_log_probs"],
    signature=Raises(RuntimeError, "'weight' must be 2-D", at="compute_ref_log_probs")
    | Raises(AssertionError, "Padding_idx must be within", at="compute_ref_log_probs")
    | Violates("the first DPO loss is ln 2"),
    control={"precompute": False},
)
def test_starts_level_with_its_reference(tiny, precompute=True):
    import datasets

    if tiny.ranks.mine == 0:
        tiny.dataset().save_to_disk(str(tiny.folder / "rows"))
    tiny.ranks.wait()
    rows = datasets.load_from_disk(str(tiny.folder / "rows"))

    # The second model must not be given what was cached for the first.
    for seed in (0, 1):
        models = {"model": tiny.model(seed=seed).name_or_path, "ref_model": None}
        trainer = tiny.trainer(**models, train_dataset=rows, precompute_ref_log_probs=precompute)

        first_loss = tiny.losses(tiny.train(trainer))[0]

        invariants.close("the first DPO loss is ln 2", first_loss, math.log(2), 2e-4)
