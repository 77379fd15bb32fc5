"""The file of precomputed log-probabilities, among three ranks that may or may not share a disk.

The trl that writes this file is newer than the stacks of the tests, so `precompute` does what it
does. The repro `dpo-ddp-precompute-file` holds the fix to trl itself.
"""

import multiprocessing
import os
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from trl_compat.fixes._shared.precompute_file import WRAPS
from trl_compat.kit import contract

#: For each run in turn: the folder of each rank, and whether it has to compute.
RUNS = [("abb", True), ("acc", False), ("dbd", False), ("sss", True), ("sss", False)]


def precompute(trainer, dataset, computed):
    import datasets
    import torch

    file = dataset._get_cache_file_path(f"of-rank-{trainer.accelerator.process_index}")
    if not Path(file).exists():
        computed.append(True)
        # As trl gathers the numbers first, no rank is still looking for the file when it appears.
        trainer.accelerator.gather(torch.zeros(1))
        if trainer.accelerator.is_main_process:
            dataset.map(lambda row: {"logp": -row["n"]}, new_fingerprint="of-rank-0")
        trainer.accelerator.wait_for_everyone()
    return list(datasets.Dataset.from_file(file)["logp"])


def be_a_rank(rank, folder):
    import accelerate
    import datasets
    import torch

    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="3", LOCAL_WORLD_SIZE="3")
    store = torch.distributed.FileStore(str(folder / "store"), 3)
    patience = timedelta(seconds=30)
    torch.distributed.init_process_group("gloo", None, patience, 3, rank, store)
    trainer = SimpleNamespace(accelerator=accelerate.Accelerator(cpu=True))
    for copies, computes in RUNS:
        dataset, computed = datasets.load_from_disk(str(folder / copies[rank])), []
        assert WRAPS[0].wrapper(precompute, trainer, dataset, computed) == [-1, -2]
        assert bool(computed) == computes


@contract("preparing-on-nodes", trainers=["dpo"], not_in={"ddp": "It starts its own ranks."})
def test_each_rank_gets_the_file(tiny):
    """Every rank reads it, also where only some have it from an earlier run."""
    for copy in "abcds":
        tiny.dataset([{"n": 1}, {"n": 2}]).save_to_disk(str(tiny.folder / copy))
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=be_a_rank, args=(rank, tiny.folder)) for rank in range(3)]

    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()

    assert [rank.exitcode for rank in ranks] == [0, 0, 0]
    assert not list(tiny.folder.glob("?/tmp*"))
