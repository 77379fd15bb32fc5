"""What every format says of a job's rehearsal, as plain text that each escapes in its own way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from trl_compat.jobs.changes import dtypes
from trl_compat.jobs.faults import listed
from trl_compat.jobs.finding import JobFinding
from trl_compat.jobs.record import Rehearsal
from trl_compat.jobs.row_changes import trained_on
from trl_compat.jobs.verdict import JobVerdict
from trl_compat.report.wording import counted

_MOST_BUGS = 12


def headline(verdict: JobVerdict) -> str:
    if verdict.untold:
        return "could not tell"
    if "run" in verdict.new.crashes:
        return "crashes" if verdict.failing else "crashes, which is waived"
    if verdict.failing:
        what = "trains differently" if verdict.old else "trains wrongly"
        return f"{what} ({counted(len(verdict.failing), 'finding')})"
    if any(finding.waiver for finding in verdict.findings):
        return "passes, with waivers"
    said = "trains as before" if verdict.old else "trains, and no fault was found"
    return said + "".join(f" ({feature} not tested)" for feature in verdict.new.without)


def summary(verdicts: Sequence[JobVerdict]) -> str:
    return "; ".join(f"{one.job.name} {headline(one)}" for one in verdicts) + "."


def shown(verdict: JobVerdict) -> list[JobFinding]:
    return [verdict.untold] if verdict.untold else list(verdict.findings)


def title(finding: JobFinding) -> str:
    return (
        finding.title
        if finding.fails
        else f"{'Waived' if finding.waiver else 'Note'}: {finding.title}"
    )


def details(verdict: JobVerdict, finding: JobFinding) -> Iterator[tuple[str, str]]:
    if finding.waiver:
        yield "Reason", finding.waiver.reason
        return
    yield from (*finding.quotes, *finding.details)
    if finding in verdict.failing:
        yield "Id", verdict.id_of(finding)


def context(verdict: JobVerdict) -> Iterator[tuple[str, str]]:
    """What was run, the known bugs, and what was not tested."""
    sides = {"Old": verdict.old, "New": verdict.new} if verdict.old else {"Ran": verdict.new}
    yield from ((label, text) for label, side in sides.items() if side for text in _ran(side))
    touching, others = verdict.bugs.touching, verdict.bugs.others
    yield from (("May touch it", f"{bug.id}: {bug.summary}") for bug in touching[:_MOST_BUGS])
    if touching[_MOST_BUGS:]:
        yield "May touch it", ", ".join(bug.id for bug in touching[_MOST_BUGS:])
    if verdict.failing:
        yield from (
            ("Old bug gone", f"{bug.id}: {bug.summary}") for bug in verdict.bugs.gone[:_MOST_BUGS]
        )
    if others:
        yield (
            "Other bugs",
            (
                f"This stack has {counted(len(others), 'known bug')} of other trainers, modes or "
                "options, or that the job did not meet. `trl-compat check` lists them."
            ),
        )
    yield from (("Not tested", sentence) for sentence in verdict.not_tested if not verdict.untold)


def _ran(rehearsal: Rehearsal) -> Iterator[str]:
    for one in rehearsal.trainings:
        first, last = (one is rehearsal.trainings[at] for at in (0, -1))
        done = [f"{counted(len(one.gradients), 'update')} on {counted(len(one.rows), 'row')}"]
        done += ["evaluated"] * bool(one.eval_losses)
        done += [f"saved {counted(len(rehearsal.files), 'file')}"] * bool(last and rehearsal.files)
        done += ["resumed"] * (first and "own" in rehearsal.resumed)
        done += ["resumed the old checkpoint"] * (first and "old" in rehearsal.resumed)
        ranks = f" on {one.ranks} ranks" if one.ranks > 1 else ""
        yield (
            f"{one.trainer} with a small {one.model}{ranks}: {', '.join(done)}. "
            f"Trained on {trained_on(one)}, {sum(one.trainable.values()):,} trainable "
            f"parameters, {dtypes(one)}, loss {listed(one.losses)}.{one.proof}"
        )


def document(verdict: JobVerdict) -> dict[str, Any]:
    return {
        "job": verdict.job.text,
        "name": verdict.job.name,
        "exit_code": verdict.exit_code,
        "summary": headline(verdict),
        "findings": [
            {
                "id": verdict.id_of(finding),
                "title": finding.title,
                "fails": finding in verdict.failing,
                "details": [list(line) for line in (*finding.quotes, *finding.details)],
                "waiver": msgspec.to_builtins(finding.waiver),
            }
            for finding in shown(verdict)
        ],
        "known_bugs": {
            "touching": [bug.id for bug in verdict.bugs.touching],
            "gone": [bug.id for bug in verdict.bugs.gone],
            "others": [bug.id for bug in verdict.bugs.others],
        },
        "not_tested": verdict.not_tested,
        "old": verdict.old and _side(verdict.old),
        "new": _side(verdict.new),
    }


def _side(rehearsal: Rehearsal) -> dict[str, Any]:
    kept = [
        "trainer",
        "model",
        "ranks",
        "trainable",
        "frozen",
        "losses",
        "eval_losses",
        "gradients",
        "update",
        "mode",
        "quantised",
    ]
    return {
        "trainings": [
            {name: getattr(one, name) for name in kept}
            | {"trained_on": trained_on(one), "sharding": msgspec.to_builtins(one.sharding)}
            for one in rehearsal.trainings
        ],
        "resumed": sorted(rehearsal.resumed),
        "files": rehearsal.files,
        "seconds": round(rehearsal.seconds, 1),
        "memory": rehearsal.memory,
    }


def lines(verdict: JobVerdict) -> Iterator[tuple[int, str, str]]:
    """For a terminal: each line's depth, label and text."""
    yield 0, "", f"Job `{verdict.job.text}` {headline(verdict)}"
    for finding in shown(verdict):
        yield 1, "", title(finding)
        yield from ((2, label, text) for label, text in details(verdict, finding))
    yield from ((1, label, text) for label, text in context(verdict))
