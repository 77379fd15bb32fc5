"""One trial of a bisection: the rehearsal of a team's job, compared with that on its own stack."""

from __future__ import annotations

import re
from dataclasses import dataclass

from trl_compat.advice.minimal_change import Resolved
from trl_compat.advice.trials import Trial
from trl_compat.errors import MachineError
from trl_compat.jobs.command import Job
from trl_compat.jobs.record import Rehearsal
from trl_compat.jobs.running import Rehearser
from trl_compat.jobs.stacks import like, planned, rehearse_in
from trl_compat.jobs.verdict import JobVerdict, Judge
from trl_compat.model.stack import Stack
from trl_compat.stacks.uv import Uv


@dataclass
class JobTrials:
    job: Job
    runner: Rehearser
    judge: Judge
    uv: Uv
    #: What the id, title or error of a finding must say for it to be the one that is sought.
    match: re.Pattern[str] | None = None
    #: The stack of `--stack`, and the job's rehearsal on it.
    _base: tuple[Stack, Rehearsal] | None = None

    def begin(self, base: Resolved) -> None:
        found = self._rehearse(base)
        if found.unable:
            raise MachineError(f"The job cannot be rehearsed on --stack. {found.unable}")
        self._base, self.runner = (base.stack, found), like(found, self.runner)

    def __call__(self, resolved: Resolved) -> Trial:
        assert self._base is not None
        stack, base = self._base
        found = base if resolved.stack.id == stack.id else self._rehearse(resolved)
        # If it crashes on the team's own stack, there is no training to compare with.
        verdict = self.judge.verdict(self.job, found, None if "run" in base.crashes else base)
        if verdict.untold:
            return Trial("skip", "not-run", verdict.untold.title, resolved)
        said = _said(verdict, only_crash="run" in base.crashes)
        if sought := [text for text in said if not self.match or self.match.search(text)]:
            return Trial("bad", "fail", "; ".join(sought), resolved)
        if "run" in found.crashes:
            return Trial("skip", "fail", found.crashes["run"].error, resolved)
        return Trial("good", "pass", "", resolved)

    def _rehearse(self, resolved: Resolved) -> Rehearsal:
        return rehearse_in(planned(resolved.plan, self.uv), self.job, self.runner)


def _said(verdict: JobVerdict, *, only_crash: bool) -> list[str]:
    return [
        f"{finding.kind}: {finding.title} {dict(finding.details).get('Error', '')}".strip()
        for finding in verdict.failing
        if finding.kind == "crash" or not only_crash
    ]
