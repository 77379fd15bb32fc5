"""What running a case left behind. These records are also part of the results format."""

from __future__ import annotations

from dataclasses import dataclass, field

#: Followed by a smallest set of options that a case fails with, this is the name of an invariant.
WORKS_WITH = "it works with "


@dataclass(frozen=True)
class Raised:
    """One exception of a chain."""

    type: str
    message: str
    #: `transformers/trainer.py:2410 in _save_checkpoint`, outermost first.
    frames: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stalled:
    """One process that made no progress."""

    #: The main thread's Python frames, outermost first.
    frames: tuple[str, ...]
    #: The native library that it waits in. Empty where the system does not tell.
    library: str = ""


@dataclass(frozen=True)
class Violation:
    """A broken invariant."""

    invariant: str
    expected: str
    observed: str
    tolerance: float = 0.0


@dataclass(frozen=True)
class RankEvidence:
    rank: int
    #: The exception that ended the case first, then its causes.
    chain: tuple[Raised, ...] = ()
    stalled: tuple[Stalled, ...] = ()
    #: The one that ended the case, if any, and then one for each failing set of options.
    violations: tuple[Violation, ...] = ()
    #: How the process ended, if not by returning or raising: `killed by SIGSEGV`.
    ended: str = ""
    #: The tail of its output.
    log: str = ""

    @property
    def failing_sets(self) -> list[str]:
        """In a case that tries many options: the smallest sets of them that it fails with."""
        names = [violation.invariant for violation in self.violations]
        return [name.removeprefix(WORKS_WITH) for name in names if name.startswith(WORKS_WITH)]


@dataclass(frozen=True)
class Attempt:
    """One run of a case, on every rank."""

    #: `passed`, `raised`, `hung`, `crashed`, `exceeded` (a limit), `skipped` (a declared need)
    #: or `unable` (the machine's fault).
    status: str
    #: One line that says what happened.
    summary: str = ""
    seconds: float = 0.0
    #: The rank that failed first. Its peers' errors are mostly consequences.
    first_rank: int = 0
    ranks: tuple[RankEvidence, ...] = ()
    #: Named series of numbers that say what training computed.
    fingerprint: dict[str, list[float]] = field(default_factory=dict)

    @property
    def first(self) -> RankEvidence:
        return self.ranks[self.first_rank] if self.ranks else RankEvidence(0)
