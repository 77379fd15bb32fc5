"""One attempt at a case, as it is handed to a process of a stack."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    case: str
    #: An empty folder that the ranks share.
    folder: str
    variant: str = "stock"
    device: str = "cpu"
    #: Run it without the trigger.
    control: bool = False
