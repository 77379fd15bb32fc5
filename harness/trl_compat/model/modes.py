"""The modes: how processes share the work of training. All else reads them from this table."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal, NamedTuple


class ModeInfo(NamedTuple):
    #: For sentences: "strikes only under DDP".
    label: str
    #: It runs as several ranks under torchrun.
    distributed: bool
    #: It runs when the user names no mode.
    default: bool = False
    #: What shards the training. In capitals, it is its name in accelerate's `DistributedType`.
    engine: str = ""
    #: The package that joins a stack for this mode.
    package: str = ""


DEEPSPEED, FSDP = "DeepSpeed", "FSDP"


#: The cheapest first. Reports and reruns prefer an earlier mode to a later one.
MODES = {
    "single": ModeInfo("one process", distributed=False, default=True),
    "ddp": ModeInfo("DDP", distributed=True, default=True),
    "zero2": ModeInfo("ZeRO-2", distributed=True, engine=DEEPSPEED, package="deepspeed"),
    "zero3": ModeInfo("ZeRO-3", distributed=True, engine=DEEPSPEED, package="deepspeed"),
    "fsdp": ModeInfo("FSDP", distributed=True, engine=FSDP),
}
NAMES = tuple(MODES)
DEFAULT = tuple(name for name, mode in MODES.items() if mode.default)
SINGLE = NAMES[0]
SHARDED = tuple(name for name, mode in MODES.items() if mode.engine)
#: A repro's declaration covers these without naming them. Stored results rely on that, so this
#: does not grow with the table.
ALWAYS_TRIED = ("single", "ddp")

DEVICES = ("cpu", "cuda")

if TYPE_CHECKING:
    Mode = str
else:
    Mode = Literal[NAMES]  # So that a results file is checked against the table.


def order(mode: str) -> int:
    return NAMES.index(mode)


def never_tried(mode: str, strikes_in: Collection[str], clear_in: Collection[str]) -> bool:
    """Whether a bug's declaration says nothing of this mode: neither struck nor clear."""
    return mode not in (*ALWAYS_TRIED, *strikes_in, *clear_in)


#: How the names begin of the variables that torchrun sets for its workers.
TORCHRUN_VARIABLES = ("RANK", "LOCAL_", "WORLD_SIZE", "GROUP_", "ROLE_", "MASTER_", "TORCHELASTIC_")
