"""What `check` answers: a finding for each known bug, and the doubts about the stack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from trl_compat.advice.basis import Basis
from trl_compat.advice.given_versions import GivenVersions
from trl_compat.advice.harm import Harm
from trl_compat.advice.installing import Conflict
from trl_compat.advice.knowledge import Bug
from trl_compat.advice.spans import Box, Span
from trl_compat.model.modes import DEFAULT
from trl_compat.results.record import Result
from trl_compat.settings.waivers import Waiver

Label = Literal["measured", "inferred", "unknown"]
#: `fixed` and `waived` are for a bug that would otherwise strike, or be unknown.
Status = Literal["strikes", "clear", "unknown", "fixed", "waived"]


@dataclass(frozen=True)
class Finding:
    bug: Bug
    status: Status
    label: Label
    #: The modes in which it strikes, or may.
    modes: tuple[str, ...] = ()
    #: Why it is unknown.
    doubts: tuple[str, ...] = ()
    #: Whether a bundled fix applies to these versions, and was seen to cure it.
    fix: Literal["", "verified", "unverified"] = ""
    waiver: Waiver | None = None
    harm: Harm = Harm.CRASHES
    #: Whether an ordinary job meets its trigger.
    common: bool = False
    #: For ranges and dev builds: the releases on which it strikes, if it is unknown as a whole.
    where: Sequence[Box] = ()
    #: Whether that leaves out the newest releases of the ranges, which an installer would choose.
    spares_newest: bool = False

    @property
    def rank(self) -> tuple[int, ...]:
        """The lowest comes first. Among equals, one that has no fix, and one of every mode."""
        in_few_modes = len(self.modes) < len(DEFAULT)
        return self.spares_newest, not self.common, self.harm, bool(self.fix), in_few_modes


@dataclass(frozen=True)
class Answer:
    given: GivenVersions
    findings: Sequence[Finding]
    #: Why the measurements do not cover this stack, so that it may have unknown bugs.
    doubts: Sequence[str] = ()
    #: Cases that failed on these very versions, and that no known bug explains.
    failures: Sequence[Result] = ()
    #: A message for each trainer that cannot be used at all.
    unusable: Sequence[str] = ()
    expired: Sequence[Waiver] = ()
    #: Requirements of the releases that these versions break.
    conflicts: Sequence[Conflict] = ()
    #: The nearest measured stacks. Each that is too far also adds a doubt.
    bases: Sequence[Basis] = ()
    #: The releases that each range or dev build was taken for.
    spans: Mapping[str, Span] = field(default_factory=dict)
    #: The modes that it is for.
    modes: tuple[str, ...] = DEFAULT

    @property
    def threats(self) -> list[Finding]:
        """The bugs that strike, wholly or in part. The worst comes first."""
        return [one for one in self.findings if one.status == "strikes" or one.where]

    @property
    def in_part(self) -> list[Finding]:
        """The bugs that strike on some of the releases of the spans."""
        return [finding for finding in self.having("unknown") if finding.where]

    def having(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    @property
    def exit_code(self) -> int:
        if self.having("strikes") or self.unusable or self.conflicts:
            return 1
        return 3 if self.doubts or self.having("unknown") else 0
