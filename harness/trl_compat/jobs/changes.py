"""What differs between a job's rehearsals on an old stack and a new one. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from trl_compat.jobs.faults import faults, faults_of_saving, listed
from trl_compat.jobs.finding import JobFinding
from trl_compat.jobs.record import Rehearsal, Training
from trl_compat.jobs.row_changes import row_changes
from trl_compat.jobs.setting_changes import setting_changes
from trl_compat.model.modes import DEEPSPEED, MODES

#: Trainers round a logged loss to four decimals. Adam magnifies the last digits of a gradient.
_ABSOLUTE, _RELATIVE, _RELATIVE_OF_UPDATE = 1.1e-4, 2e-3, 0.05
_EVALUATION = "Eval loss"
_WEIGHT_FILES = (".safetensors", ".bin", ".pt")


def changes(old: Rehearsal, new: Rehearsal) -> Iterator[JobFinding]:
    """For two rehearsals that both ran to their end."""
    before, after = ([one.trainer for one in side.trainings] for side in (old, new))
    if len(before) != len(after):
        yield JobFinding(
            "trainers", f"Other trainers run: {', '.join(before)} -> {', '.join(after)}"
        )
    for number, pair in enumerate(zip(old.trainings, new.trainings, strict=False), 1):
        for finding in _of_training(*pair):
            yield finding if number == 1 else in_training(finding, number)
    if resumes_exactly(old) and resumes_exactly(new) is False:
        yield JobFinding(
            "resume-differs", "A resumed run no longer ends with the weights of an unbroken one"
        )
    for fault in faults_of_saving(new):
        yield _on_both(fault) if old.saved_empty else fault
    yield from _of_files(old.files, new.files)


def _on_both(fault: JobFinding) -> JobFinding:
    return replace(fault, title=f"On both stacks: {fault.title}", fails=False)


def in_training(finding: JobFinding, number: int) -> JobFinding:
    return replace(
        finding, kind=f"{finding.kind}:{number}", title=f"Training {number}: {finding.title}"
    )


def start_alike(old: Training, new: Training) -> bool:
    return math.isclose(old.start, new.start, rel_tol=1e-6)


def resumes_exactly(rehearsal: Rehearsal) -> bool | None:
    """None if it did not resume, or samples anew after it has."""
    first, resumed = rehearsal.trainings[0], rehearsal.resumed.get("own")
    if resumed is None or first.samples:
        return None
    return math.dist(resumed, first.weights) <= _RELATIVE_OF_UPDATE * math.hypot(*first.weights)


def _of_training(old: Training, new: Training) -> Iterator[JobFinding]:
    rows = list(row_changes(old, new))
    numbers = list(_of_numbers(old, new)) if start_alike(old, new) else []
    had = {fault.kind for fault in faults(old) if fault.fails}
    told = {finding.kind.removeprefix("rows:") for finding in rows}
    for fault in faults(new):
        if fault.kind in had:
            yield _on_both(fault)
        elif fault.kind not in told:
            yield fault
    yield from rows
    yield from setting_changes(old, new, rows=bool(rows), numbers=bool(numbers))
    yield from _of_engines(old, new)
    yield from _of_parameters(old, new)
    if [label for label, _ in numbers] == [_EVALUATION]:
        yield JobFinding(
            "eval-loss", "Training is the same, but the evaluation loss is not", tuple(numbers)
        )
    elif numbers:
        why = (
            (("Note", "The rows differ too, which may account for some of this."),) if rows else ()
        )
        yield JobFinding("numbers", "Training computes other numbers", (*numbers, *why))


def _of_engines(old: Training, new: Training) -> Iterator[JobFinding]:
    was, now = (_engine(one) for one in (old, new))
    if was != now:
        yield JobFinding("sharding", f"It is sharded in another way: {was} -> {now}")
    if old.quantised != new.quantised:
        was, now = (one.quantised or "nothing" for one in (old, new))
        yield JobFinding("quantised", f"Other layers are quantised: {was} -> {now}")


def _engine(training: Training) -> str:
    if not training.sharding:
        return "no engine"
    return training.sharding.engine + " with nothing split" * (not training.sharding.is_split)


def _of_parameters(old: Training, new: Training) -> Iterator[JobFinding]:
    before, after = (sum(one.trainable.values()) for one in (old, new))
    if before != after:
        title = f"Other parameters are trained: {before:,} -> {after:,} in the small model"
        yield JobFinding("trainable", title)
    was, now = dtypes(old), dtypes(new)
    # DeepSpeed casts the weights to the dtype of its own config, however they were loaded.
    if was != now and MODES[new.mode].engine != DEEPSPEED:
        cure = "To keep the old one, give the dtype where the model is loaded."
        yield JobFinding(
            "dtype", f"The dtype of the weights changed: {was} -> {now}", (("Cure", cure),)
        )


def dtypes(training: Training) -> str:
    trainable, frozen = (" and ".join(sorted(one)) for one in (training.trainable, training.frozen))
    if not frozen or trainable in ("", frozen):
        return trainable or frozen
    return f"{frozen} ({trainable} where trainable)"


def _of_numbers(old: Training, new: Training) -> Iterator[tuple[str, str]]:
    series = {
        "Loss": (old.losses, new.losses, _ABSOLUTE, _RELATIVE),
        "Gradient": (old.gradients, new.gradients, 0.0, _RELATIVE),
        "Update": ((old.update,), (new.update,), 0.0, _RELATIVE_OF_UPDATE),
        _EVALUATION: (old.eval_losses[-1:], new.eval_losses[-1:], _ABSOLUTE, _RELATIVE),
    }
    for label, (before, after, absolute, relative) in series.items():
        alike = len(before) == len(after) and all(
            math.isclose(a, b, rel_tol=relative, abs_tol=absolute) or str(a) == str(b)
            for a, b in zip(before, after, strict=True)
        )
        if not alike:
            yield label, f"{listed(before)} -> {listed(after)}"


def _of_files(old: Sequence[str], new: Sequence[str]) -> Iterator[JobFinding]:
    gone, come = sorted(set(old) - set(new)), sorted(set(new) - set(old))
    weights = [f for f in gone if f.endswith(_WEIGHT_FILES) and "model" in PurePath(f).name]
    details = [
        (label, ", ".join(files[:12])) for label, files in (("Gone", gone), ("New", come)) if files
    ]
    if details:
        title = "The weights are no longer saved as before" if weights else "Other files are saved"
        yield JobFinding("files", title, tuple(details), fails=bool(weights))
