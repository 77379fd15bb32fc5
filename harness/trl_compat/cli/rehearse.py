"""`trl-compat rehearse`."""

from __future__ import annotations

import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from trl_compat import paths
from trl_compat.cli.advising import answer, pins_and_python
from trl_compat.cli.arguments.gate import team_settings
from trl_compat.cli.selection import limits_from
from trl_compat.errors import BadInputError
from trl_compat.files.cache import Cache
from trl_compat.jobs.command import job_of, parse_jobs
from trl_compat.jobs.stacks import planned, present, rehearse_in, rehearser
from trl_compat.jobs.verdict import JobVerdict, Judge
from trl_compat.model.stack import CORE, Plan, Stack
from trl_compat.pins.plan import plan_pins
from trl_compat.rehearsal.session import PACKAGES
from trl_compat.releases.catalogue import Catalogue
from trl_compat.report import jobs as report
from trl_compat.report.text import one_line
from trl_compat.results.file import portable
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import stopping_on_signals
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import today
from trl_compat.stacks.here import here
from trl_compat.stacks.uv import Uv


def run(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    job = parse_jobs(words)[0] if len(words) == 1 else job_of(words)
    settings, stop = team_settings(arguments), threading.Event()
    cases = CaseSet(settings.repros, contracts=False).known
    with stopping_on_signals(stop), rehearser(settings, limits_from(arguments), stop) as runner:
        if arguments.stack:
            uv = Uv(Cache(paths.cache_root()), torch_backend=settings.torch_backend)
            place = planned(_plan(arguments.stack, settings), uv, say)
        else:
            place = present(Path(sys.executable), _here().packages, say)
        found = rehearse_in(place, job, runner)
    verdict = Judge(cases, settings.waivers, today(), settings.job_text).verdict(job, found)
    answer(_lines(verdict), portable(report.document(verdict)), as_json=arguments.json)
    return verdict.exit_code


def say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def _here() -> Stack:
    try:
        return here()[1]
    except BadInputError:
        raise BadInputError(
            f"trl is not installed for {sys.executable}. Install trl-compat beside your training "
            "stack, or name a stack with --stack."
        ) from None


def _plan(argument: str, settings: Settings) -> Plan:
    pins, python = pins_and_python(argument, settings.python)
    return plan_pins(
        pins.requirements,
        python=python,
        as_of=settings.as_of or "today",
        catalogue=Catalogue.load(),
        include=settings.include,
    )


def _lines(verdict: JobVerdict) -> Iterator[str]:
    packages = verdict.new.packages
    yield ", ".join(
        f"{name} {packages[name]}" for name in (*CORE, *PACKAGES.values()) if name in packages
    )
    for depth, label, text in report.lines(verdict):
        yield f"{'  ' * depth}{label and f'{label:<13}'}{one_line(text, 2000)}"
    yield f"Exit {verdict.exit_code}. {report.summary([verdict])}"
