"""OnlineDPOTrainer's loader workers die: transformers' `seed_worker` takes new arguments."""

from trl_compat.kit import Raises, repro


@repro(
    "online-dpo-seed-worker",
    # The change that broke it.
    report="https://github.com/huggingface/transformers/pull/37980",
    trainer="online-dpo",
    also=["xpo", "nash-md"],
    signature=Raises(TypeError, "seed_worker() missing 2 required positional arguments"),
    control={"workers": 0},
)
def test_trains_with_loader_workers(tiny, workers=1):
    trainer = tiny.trainer(dataloader_num_workers=workers)

    trainer.train()

    assert tiny.weights_moved(trainer)
