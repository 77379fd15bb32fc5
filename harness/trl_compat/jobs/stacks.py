"""Rehearses jobs on stacks that may have to be built first."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.jobs.command import Job
from trl_compat.jobs.record import Rehearsal
from trl_compat.jobs.running import Rehearser
from trl_compat.jobs.secrets import hide
from trl_compat.model.modes import MODES
from trl_compat.model.stack import Plan
from trl_compat.runner.cleanup import Cleanup
from trl_compat.runner.parents import INTERRUPTED
from trl_compat.settings.pyproject import Settings
from trl_compat.stacks.environment import environment
from trl_compat.stacks.resolve import resolve
from trl_compat.stacks.uv import Uv
from trl_compat.worker.discovery import fix_folders
from trl_compat.worker.process_tree import Limits


@contextlib.contextmanager
def rehearser(settings: Settings, limits: Limits, stop: threading.Event) -> Iterator[Rehearser]:
    """All that its rehearsals write is removed when it closes."""
    fixes = [folder for repros in settings.repros for folder in fix_folders(repros)]
    distributed = all(MODES[mode].distributed for mode in settings.used_modes)
    with contextlib.closing(Cleanup()) as cleaner:
        yield Rehearser(cleaner, stop, limits, distributed, settings.variant, fixes)


def rehearse_on(
    plan: Plan,
    jobs: Sequence[Job],
    runner: Rehearser,
    uv: Uv,
    say: Callable[[str], None],
    old: Sequence[Rehearsal] = (),
) -> list[Rehearsal]:
    """One for each job. `old` holds those on an older stack, whose checkpoints are resumed."""
    found: list[Rehearsal] = []
    try:
        stack = resolve(plan, uv)
        label = " with ".join(f"{n} {stack.packages.get(n)}" for n in ("trl", "transformers"))
        say(f"Preparing {label}.")
        with environment(stack, uv) as python:
            for job, earlier in itertools.zip_longest(jobs, old):
                say(f"Rehearsing `{job.text}` on {label}.")
                found.append(runner.rehearse(job, python, stack.packages, earlier))
    except (MachineError, UnresolvableError) as error:
        found += [
            Rehearsal({}, unable=hide(str(error)).replace(INTERRUPTED, "It was interrupted."))
            for _ in jobs[len(found) :]
        ]
    return found
