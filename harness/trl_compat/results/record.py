"""The record of a run."""

from __future__ import annotations

from typing import Literal

import msgspec

from trl_compat.model import families
from trl_compat.model.evidence import RankEvidence
from trl_compat.model.modes import ALWAYS_TRIED, DEVICES, Mode
from trl_compat.model.outcomes import Outcome
from trl_compat.model.stack import Plan, Stack

Device = Literal["cpu", "cuda"]


class Machine(msgspec.Struct, frozen=True, omit_defaults=True):
    """The hardware and system. Nothing here names a host or a user."""

    system: str
    cpu: str
    cores: int
    memory_gb: float
    gpus: tuple[str, ...] = ()


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """One invocation of `matrix`. A merged file has several."""

    #: UTC, `2026-01-31T09:00:00Z`.
    started: str
    seconds: float
    #: Of trl-compat: its version, and its commit where that is known.
    version: str
    machine: Machine
    commit: str = ""
    profile: str = ""
    #: A hash of all the selected work, before sharding. The shards of one run share it.
    selection: str = ""
    #: (I, N) of `--shard I/N`.
    shard: tuple[int, int] | None = None


class CaseInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """A case as it was declared when it ran."""

    kind: Literal["repro", "contract"]
    summary: str
    trainer: str = ""
    #: The address of the upstream report.
    report: str = ""
    #: Where the bug is declared to strike, as `Ranges` text. Empty: nowhere.
    strikes: str = ""
    #: The modes in which it strikes there. In `single` and `ddp` it is otherwise expected to pass.
    strikes_in: tuple[str, ...] = ALWAYS_TRIED
    #: The signature, in words.
    signature: str = ""
    #: Whether a bundled fix is meant to cure it.
    has_fix: bool = False
    #: The other trainers that the same bug strikes.
    also: tuple[str, ...] = ()
    #: It raises nothing: the run ends as if all were well.
    silent: bool = False
    #: Its fix changes what training computes, and so is not in the default set.
    numerics: bool = False
    #: The versions that its fix applies to, as `Ranges` text.
    fix_when: str = ""
    #: Why it has no fix, and the pin that avoids it.
    no_fix: str = ""
    #: The devices on which a user's job is struck. The repro itself may show the bug on others.
    strikes_on: tuple[str, ...] = DEVICES
    #: Further modes in which it was seen not to strike. Any other mode was never tried.
    clear_in: tuple[str, ...] = ()
    #: The kind of model that the case trains.
    family: str = families.DEFAULT
    #: The modes in which its fix turns itself off.
    stands_down_in: tuple[str, ...] = ()


class StackInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    plan: Plan
    #: The full lock. None if the pins were not resolved.
    stack: Stack | None = None

    @property
    def packages(self) -> dict[str, str]:
        return self.stack.packages if self.stack else self.plan.exact


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    first_rank: int
    ranks: tuple[RankEvidence, ...]

    @property
    def first(self) -> RankEvidence:
        """The evidence of the rank that failed first."""
        return next((r for r in self.ranks if r.rank == self.first_rank), RankEvidence(0))


class Result(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    #: A key of `Results.stacks`: the id of the plan.
    stack: str
    case: str
    mode: Mode
    device: Device
    #: `stock` or `fixed`.
    variant: str
    outcome: Outcome
    seconds: float = 0.0
    ranks: int = 1
    #: One line: the error, the unmet need, the resolver's reason, or why it did not run.
    reason: str = ""
    #: For `blocked`: the id of the bug that struck first.
    blocked_by: str = ""
    #: A key of `Results.evidence`. Equal evidence is stored once.
    evidence: str = ""
    #: For contracts: named series of numbers that say what training computed.
    fingerprint: dict[str, list[float]] = {}
    #: Taken from an earlier run in which all that could change it was the same.
    reused: bool = False
    #: Of the case's code, and of the fixes that were on. It is stale once either has changed.
    case_hash: str = ""
    fixes_hash: str = ""

    @property
    def key(self) -> tuple[str, str, str, str, str]:
        return (self.stack, self.case, self.mode, self.device, self.variant)


class Results(msgspec.Struct):
    runs: list[Run]
    cases: dict[str, CaseInfo]
    stacks: dict[str, StackInfo]
    results: list[Result]
    evidence: dict[str, Evidence]
