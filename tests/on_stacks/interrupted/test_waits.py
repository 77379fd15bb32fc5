"""A case that finishes, and one that waits with wandb running until a file `go` is there."""

import time
from pathlib import Path

from trl_compat.kit import Package, contract

SIGNALS = Path("SIGNALS_FOLDER")


@contract("wait-not", trainers=["sft"])
def test_finishes(tiny):
    tiny.ranks.wait()


@contract("wait-long", trainers=["sft"], needs=[Package("wandb")])
def test_waits(tiny):
    tiny.train(tiny.trainer(report_to=["wandb"]))
    (SIGNALS / f"waiting-{tiny.ranks.count}").touch()
    while not (SIGNALS / "go").exists():
        time.sleep(0.1)
