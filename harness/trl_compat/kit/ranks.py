"""The ranks of a case. In `single` mode there is one, and none of this touches torch."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any


class Ranks:
    @property
    def count(self) -> int:
        return int(os.environ.get("WORLD_SIZE", "1"))

    @property
    def mine(self) -> int:
        return int(os.environ.get("RANK", "0"))

    def join(self, folder: Path, device: str) -> None:
        """Meet in a file: many cases run under one torchrun, and ports would collide."""
        if self.count == 1:
            return
        import torch

        if device == "cuda":
            torch.cuda.set_device(self.mine)
        torch.distributed.init_process_group(
            "nccl" if device == "cuda" else "gloo",
            store=torch.distributed.FileStore(str(folder / "rendezvous"), self.count),
            rank=self.mine,
            world_size=self.count,
        )

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        if self.count == 1:
            return [value]
        import torch

        values: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        """Return when every rank has got here."""
        if self.count > 1:
            import torch

            torch.distributed.barrier()
