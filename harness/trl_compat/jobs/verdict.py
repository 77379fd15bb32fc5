"""From a job's rehearsals to its findings and its exit code. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from trl_compat.jobs import changes, cures
from trl_compat.jobs.command import Job
from trl_compat.jobs.faults import faults, faults_of_saving, learns_nothing_by_chance
from trl_compat.jobs.finding import JobFinding
from trl_compat.jobs.known_bugs import KnownBugs, cause_of, known_bugs
from trl_compat.jobs.record import Crash, Rehearsal
from trl_compat.kit.cases import Case
from trl_compat.model.modes import SINGLE
from trl_compat.rehearsal.session import QUANTISATION
from trl_compat.settings.waivers import Waiver, waiver_for

#: Begins the id of each finding of a job.
PREFIX = "job:"
_STEPS = {
    "run": ("crash", "It crashes"),
    "evaluate": ("evaluate", "It trains, but cannot evaluate"),
    "resume-own": ("resume", "It cannot resume from its own checkpoint"),
    "resume-old": ("resume-old", "It cannot resume from a checkpoint of the old stack"),
}
_MOST_FRAMES, _MOST_LOG_LINES = 3, 6


@dataclass(frozen=True)
class JobVerdict:
    job: Job
    new: Rehearsal
    #: None for a rehearsal on one stack.
    old: Rehearsal | None
    #: Those that fail come first.
    findings: Sequence[JobFinding]
    #: Why there is no answer.
    untold: JobFinding | None
    bugs: KnownBugs
    not_tested: Sequence[str]
    #: Whether a report may show the job's rows.
    quotes: bool = True

    def id_of(self, finding: JobFinding) -> str:
        return _id(self.job, finding)

    @property
    def failing(self) -> list[JobFinding]:
        return [finding for finding in self.findings if finding.fails]

    @property
    def exit_code(self) -> int:
        return 1 if self.failing else 3 if self.untold else 0


@dataclass(frozen=True)
class Judge:
    cases: Sequence[Case]
    waivers: Sequence[Waiver]
    day: date
    #: Whether findings may quote rows and output.
    quotes: bool = True

    def verdict(self, job: Job, new: Rehearsal, old: Rehearsal | None = None) -> JobVerdict:
        untold = self._untold(job, new, old)
        found = [] if untold else list(self._findings(job, new, old))
        mode = new.mode or (old.mode if old else "") or SINGLE
        findings = []
        for finding in found:
            waiver = finding.fails and waiver_for(self.waivers, _id(job, finding), self.day, mode)
            findings.append(replace(finding, fails=False, waiver=waiver) if waiver else finding)
        findings.sort(key=lambda finding: (not finding.fails, not finding.waiver))
        if not self.quotes:
            findings = [replace(finding, quotes=()) for finding in findings]
            untold = untold and replace(untold, quotes=())
        bugs = known_bugs(new, self.cases, old)
        not_tested = list(_not_tested(new, old))
        return JobVerdict(job, new, old, findings, untold, bugs, not_tested, self.quotes)

    def _untold(self, job: Job, new: Rehearsal, old: Rehearsal | None) -> JobFinding | None:
        if old and old.unable:
            return JobFinding("unable", f"It cannot be rehearsed on the old stack. {old.unable}")
        if old and (crash := old.crashes.get("run")):
            found = self._crash(job, old, "run", crash)
            now = "also fails" if "run" in new.crashes else "runs"
            title = f"It fails on the old stack, so nothing can be compared. On the new it {now}"
            return replace(found, title=title)
        if new.unable:
            where = " on the new stack" if old else ""
            return JobFinding("unable", f"It cannot be rehearsed{where}. {new.unable}")
        if old and (lost := [name for name in new.without if name in old.uses]):
            why = new.without[lost[0]]
            return JobFinding("unable", f"Only the old stack ran it with {lost[0]}. {why}")
        return None

    def _findings(self, job: Job, new: Rehearsal, old: Rehearsal | None) -> Iterator[JobFinding]:
        for step, crash in new.crashes.items():
            # An old checkpoint is no news to a stack that cannot resume from any.
            if step == "resume-old" and "resume-own" in new.crashes:
                continue
            finding = self._crash(job, new, step, crash)
            if old and (
                step in old.crashes or (step == "resume-old" and "resume-own" in old.crashes)
            ):
                finding = replace(finding, title=f"On both stacks: {finding.title}", fails=False)
            yield finding
        if "run" in new.crashes:
            return
        if old:
            yield from changes.changes(old, new)
            return
        for number, training in enumerate(new.trainings, 1):
            yield from (
                f if number == 1 else changes.in_training(f, number) for f in faults(training)
            )
        yield from faults_of_saving(new)
        if changes.resumes_exactly(new) is False:
            title = "A resumed run does not end with the weights of an unbroken one"
            yield JobFinding("resume-differs", title, fails=False)

    def _crash(self, job: Job, rehearsal: Rehearsal, step: str, crash: Crash) -> JobFinding:
        kind, title = _STEPS[step]
        title = "It hangs" if crash.hangs and step == "run" else title
        details = [("Error", crash.error)]
        frames = crash.chain[-1].frames[-_MOST_FRAMES:] if crash.chain else ()
        where = cures.locate(crash, job) if step == "run" else ""
        details += [("At", frame) for frame in frames if not frame.startswith((f"{where} ", "<"))]
        if bug := cause_of(crash, rehearsal, self.cases):
            details.append(("Known bug", f"{bug.id}: {bug.summary} {bug.report}"))
            details.append(("Cure", bug.no_fix or "Try --with-fixes, which applies its fix."))
        else:
            details += [("Cure", cure) for cure in cures.cures(crash, rehearsal.packages)]
        if rehearsal.uses:
            control = f"With {' and '.join(rehearsal.uses)}, a plain Trainer runs on this stack."
            details.append(("Control", control))
        log = [] if crash.chain else crash.log.splitlines()[-_MOST_LOG_LINES:]
        quotes = tuple(("Output", line) for line in log)
        return JobFinding(kind, f"{title} at {where}" if where else title, tuple(details), quotes)


def _id(job: Job, finding: JobFinding) -> str:
    return f"{PREFIX}{job.name}:{finding.kind}"


def _not_proven(rehearsal: Rehearsal) -> Iterator[str]:
    """What the job asked for and was given, but is not seen in what it trained."""
    for training in rehearsal.trainings:
        if (one := training.sharding) and not one.is_split:
            yield f"Sharding. {one.engine} ran, but did not split {one.of}."
    if not any(training.sharding for training in rehearsal.trainings):
        for engine in sorted(rehearsal.uses.keys() - {QUANTISATION}):
            yield f"{engine}. The job asks for it, but its trainer ran without it."
    if QUANTISATION in rehearsal.uses and not any(one.quantised for one in rehearsal.trainings):
        yield "Quantisation. The job asks for it, but the model that it trained was not quantised."


def _not_tested(new: Rehearsal, old: Rehearsal | None) -> Iterator[str]:
    if not new.trainings:
        yield "Training, which it did not reach. More may be wrong there."
        return
    for feature, why in new.without.items():
        yield f"{feature[0].upper()}{feature[1:]}. The job ran without it. {why}"
    yield from dict.fromkeys(_not_proven(new))
    yield "A GPU, your real weights, batch size and schedule, shuffling and dropout."
    yield from dict.fromkeys([*(old.not_tested if old else ()), *new.not_tested])
    first = new.trainings[0]
    if not first.checkpoint:
        yield "Resuming, which this trainer or these settings do not allow."
    if not first.eval_losses and "evaluate" not in new.crashes:
        yield "The evaluation loss: the job computes none."
    if not all(side.trainings[0].rows for side in (new, old) if side and side.trainings):
        yield "The rows, which could not be recorded for this model."
    if learns_nothing_by_chance(first):
        yield "The update: the small model's samples gave no gradient."
    if old and old.trainings and not changes.start_alike(old.trainings[0], first):
        yield "The loss and the update: the two stacks did not start from the same weights."
