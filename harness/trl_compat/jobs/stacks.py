"""Rehearses jobs on stacks that may have to be built first, with the packages that each needs."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.jobs import controls
from trl_compat.jobs.command import Job
from trl_compat.jobs.record import Rehearsal
from trl_compat.jobs.running import Rehearser
from trl_compat.jobs.secrets import hide
from trl_compat.model.modes import MODES
from trl_compat.model.stack import Plan
from trl_compat.rehearsal.session import LAUNCHER, PACKAGES
from trl_compat.runner.cleanup import Cleanup
from trl_compat.runner.parents import INTERRUPTED
from trl_compat.settings.pyproject import Settings
from trl_compat.stacks.environment import environment
from trl_compat.stacks.resolve import resolve
from trl_compat.stacks.uv import Uv
from trl_compat.worker.discovery import fix_folders
from trl_compat.worker.process_tree import Limits

_Say = Callable[[str], None]
_Opened = tuple[Path, Mapping[str, str]]


@contextlib.contextmanager
def rehearser(settings: Settings, limits: Limits, stop: threading.Event) -> Iterator[Rehearser]:
    """All that its rehearsals write is removed when it closes."""
    fixes = [folder for repros in settings.repros for folder in fix_folders(repros)]
    distributed = all(MODES[mode].distributed for mode in settings.used_modes)
    with contextlib.closing(Cleanup()) as cleaner:
        yield Rehearser(
            cleaner, stop, limits, distributed, settings.variant, fixes, settings.chosen_modes
        )


@dataclass(frozen=True)
class Place:
    """Where jobs are rehearsed."""

    #: Gives the Python and the versions of the stack, joined by these packages.
    open: Callable[[set[str]], contextlib.AbstractContextManager[_Opened]]
    can_join: frozenset[str] = frozenset()
    say: _Say = lambda _: None


def present(python: Path, packages: Mapping[str, str], say: _Say) -> Place:
    """An environment that is there already. Nothing is installed into it."""
    return Place(lambda _: contextlib.nullcontext((python, packages)), say=say)


def planned(plan: Plan, uv: Uv, say: _Say = lambda _: None) -> Place:
    @contextlib.contextmanager
    def open_with(joined: set[str]) -> Iterator[_Opened]:
        stack = resolve(msgspec.structs.replace(plan, joined=tuple(sorted(joined))), uv)
        say(f"Preparing {_label(stack.packages)}.")
        with environment(stack, uv) as python:
            yield python, stack.packages

    return Place(open_with, frozenset(PACKAGES.values()), say)


def rehearse_in(
    place: Place, job: Job, runner: Rehearser, old: Rehearsal | None = None
) -> Rehearsal:
    """`old` is the rehearsal on an older stack, whose checkpoint is resumed."""
    try:
        return _until_settled(place, job, runner, old)
    except (MachineError, UnresolvableError) as error:
        return Rehearsal({}, unable=hide(str(error)).replace(INTERRUPTED, "It was interrupted."))


def like(earlier: Rehearsal, runner: Rehearser) -> Rehearser:
    """One that adds what that rehearsal needed, and goes without what it had to go without."""
    without = {**runner.without, **earlier.without}
    return replace(runner, without=without, added=frozenset(earlier.added))


def rehearse_upgrade(
    before: Place, after: Place, job: Job, runner: Rehearser
) -> tuple[Rehearsal, Rehearsal]:
    """The old and the new. What either stack cannot run, both go without, to stay comparable."""
    while True:
        old = rehearse_in(before, job, runner)
        new = rehearse_in(after, job, like(old, runner), old)
        lost = new.without.keys() - old.without.keys() - runner.without.keys()
        if not lost or not old.uses or old.unable or new.unable:
            return old, new
        runner = like(new, runner)


def _until_settled(place: Place, job: Job, runner: Rehearser, old: Rehearsal | None) -> Rehearsal:
    """Only running a job shows what it needs, so it is started again when it asks for more."""
    runner = replace(runner, can_add=place.can_join | {LAUNCHER})
    if package := runner.mode and MODES[runner.mode].package:
        runner = replace(runner, added=runner.added | ({package} & place.can_join))
    while True:
        with place.open(set(runner.added - {LAUNCHER})) as (python, packages):
            place.say(f"Rehearsing `{job.text}` on {_label(packages)}.")
            found = runner.rehearse(job, python, packages, old)
            if found.needs:
                place.say(f"It needs {' and '.join(found.needs)}.")
                runner = replace(runner, added=runner.added.union(found.needs))
                continue
            control = functools.partial(_control, place, runner, (python, packages))
            cannot = controls.what_cannot_run(found, control)
        if not cannot:
            found.unable = found.unable or controls.missed_feature(found)
            return found
        place.say(f"Going without {' and '.join(cannot)}, which does not run on a CPU here.")
        added = runner.added - {PACKAGES.get(feature, "") for feature in cannot}
        runner = replace(runner, without={**runner.without, **cannot}, added=added)


def _control(
    place: Place, runner: Rehearser, stack: _Opened, job: Job, *, sharded: bool, resumes: bool
) -> Rehearsal:
    place.say("It failed. Running a control without trl, to see whether the CPU is the cause.")
    plain = Rehearser(runner.cleaner, runner.stop, runner.limits, sharded, resumes=resumes)
    return plain.rehearse(job, *stack)


def _label(packages: Mapping[str, str]) -> str:
    names = ("trl", "transformers", *PACKAGES.values())
    first, *rest = [f"{name} {packages[name]}" for name in names if name in packages] or ["a stack"]
    return " with ".join(filter(None, [first, " and ".join(rest)]))
