"""Under DDP, DPO and KTO cannot precompute the reference for a dataset that is in memory.

Rank 0 writes the log-probabilities to the dataset's cache file, and every rank then reads it. A
dataset in memory has no cache, so each rank looks in a temporary folder of its own.
"""

from trl_compat.kit import Raises, repro


@repro(
    "dpo-ddp-precompute-file",
    report="https://github.com/huggingface/trl/blob/v1.9.0/trl/trainer/dpo_trainer.py",
    trainer="dpo",
    also=["kto"],
    strikes="trl>=1.6",
    strikes_in=["ddp"],
    not_in={"single": "In one process this is dpo-precompute-in-memory."},
    signature=Raises(FileNotFoundError, "cache-", at=("_precompute_ref_logps", "from_file")),
    control={"precompute": False},
)
def test_each_rank_has_the_reference(tiny, precompute=True):
    trainer = tiny.trainer(precompute_ref_log_probs=precompute)

    tiny.train(trainer)

    first, *others = tiny.ranks.gather(trainer.train_dataset.to_dict())
    assert all(other == first for other in others)
