# /// script
# requires-python = "==3.11.*"
# dependencies = ["datasets==5.2.0", "multiprocess==0.70.19", "torch==2.15.0"]
# ///
"""`Dataset.map(num_proc=2)` hangs on Linux at the first large torch operation in a worker.

What happens: once the parent has done parallel tensor work, as loading a model is, the progress bar
stays at 0% for ever. Here each worker prints its stack and exits after 10 seconds.
Expected: `map` returns at once, as it does without `num_proc`.
Cause: `Dataset.map` (datasets/arrow_dataset.py) forks its pool. A worker inherits GNU OpenMP's
record of the parent's threads, but not the threads, and waits for them at its first parallel
region. Calling `torch.set_num_threads(1)` in each worker cures it, and torch's DataLoader does so.
Since: datasets 2.14 at the latest. Older releases were not tried.

    python map_torch_hang.py            # fails
    python map_torch_hang.py --control  # no workers: passes
"""

import faulthandler
import sys

import torch
from datasets import Dataset

SECONDS = 10


def large_operation(row: dict[str, int]) -> dict[str, int]:
    faulthandler.dump_traceback_later(SECONDS, exit=True)  # Without this, the hang never ends.
    top = torch.full((3, 336, 336), row["n"]).add(1).max()  # The size of one image for LLaVA.
    faulthandler.cancel_dump_traceback_later()
    return {"top": int(top)}


def main(num_proc: int | None) -> None:
    torch.set_num_threads(2)  # Any number above 1 will do.
    torch.ones(1 << 20).add_(1)  # Starts OpenMP's threads in the parent.

    try:
        rows = Dataset.from_dict({"n": [0, 1, 2, 3]}).map(large_operation, num_proc=num_proc)
    except RuntimeError as error:
        if "abruptly died" not in str(error):
            raise
        raise AssertionError(
            "Dataset.map hung.\nexpected: four rows at once\n"
            f"observed: a worker stood for {SECONDS} s in one torch operation (its stack is above)"
        ) from None

    assert list(rows["top"]) == [1, 2, 3, 4]


if __name__ == "__main__":
    main(num_proc=None if "--control" in sys.argv else 2)
