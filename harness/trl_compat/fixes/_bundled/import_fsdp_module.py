"""trl imports `FSDPModule` from where torch has it only from 2.6.

It is supplied from its earlier, private place. trl only asks whether a model is one, so before
torch 2.4, which lacks it there too, an empty class serves. Needless from trl 1.14.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Supply

_TARGET = "torch.distributed.fsdp:FSDPModule"


def _from_its_private_place(_module: ModuleType) -> Any:
    from torch.distributed._composable.fsdp import FSDPModule

    return FSDPModule


FIX = Fix(
    "import-fsdp-module",
    when="trl>=0.29,<1.14 torch<2.6",
    wraps=(
        Supply(_TARGET, _from_its_private_place, when="torch>=2.4"),
        Supply(_TARGET, lambda _: type("FSDPModule", (), {}), when="torch<2.4"),
    ),
)
