"""`trl-compat gate`."""

from __future__ import annotations

import dataclasses
import os
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from trl_compat import paths
from trl_compat.cli.advising import RUNNING_PYTHON, print_reading, python_for
from trl_compat.cli.arguments.gate import team_settings
from trl_compat.cli.output import check_writable
from trl_compat.cli.rehearse import say
from trl_compat.cli.selection import options_from
from trl_compat.code.judging import Verdict, judge
from trl_compat.code.moving import compare
from trl_compat.code.reading import read_code
from trl_compat.code.uses import Code
from trl_compat.errors import BadInputError
from trl_compat.files.cache import Cache, parse_size
from trl_compat.gate.findings import Finding
from trl_compat.gate.run import gate
from trl_compat.gate.trials import Trials
from trl_compat.gate.upgrade import Side, Upgrade, resolved
from trl_compat.index.configuration import scrub
from trl_compat.jobs.command import Job, parse_jobs
from trl_compat.jobs.stacks import planned, rehearse_upgrade, rehearser
from trl_compat.jobs.verdict import JobVerdict, Judge
from trl_compat.kit.cases import Case
from trl_compat.pins.plan import plan_pins
from trl_compat.pins.reading import Pins, read_pins
from trl_compat.releases.catalogue import Catalogue
from trl_compat.report import html
from trl_compat.report.gate import document, junit, markdown, terminal
from trl_compat.report.gate.content import FLAGS, Content, words
from trl_compat.report.progress import Progress
from trl_compat.report.text import one_line
from trl_compat.results import file
from trl_compat.results.record import Result, StackInfo
from trl_compat.runner import team_tests
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import stopping_on_signals
from trl_compat.runner.work import joined
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import today
from trl_compat.stacks import budget, without_cuda
from trl_compat.stacks.environment import to_install
from trl_compat.stacks.uv import Uv

_FORMATS = {"json": document.render, "junit": junit.render, "markdown": markdown.render}
_STDOUT = Path("-")


class _Progress(Progress):
    def note(self, stack: StackInfo, text: str) -> None:
        """The verdict says these things, once."""

    def stack_done(self, stack: StackInfo, results: Sequence[Result]) -> None:
        if results:
            super().stack_done(stack, results)

    def found(self, finding: Finding) -> None:
        shown = finding.shown
        what = f"{words(finding.change)}, {shown.case} ({shown.mode})"
        cause = f"{finding.bug}: {shown.reason}" if shown.blocked_by else shown.reason
        self._line(one_line(f"Found so far: {what}. {cause}", 300))


def run(arguments: Namespace) -> int:
    settings = team_settings(arguments)
    if arguments.only_jobs:
        settings = dataclasses.replace(settings, tests=())
    case_set = CaseSet(settings.repros)
    cases = _cases(arguments, settings, case_set)
    jobs = [] if arguments.only_tests else parse_jobs(settings.jobs)
    code = read_code(arguments.code) if arguments.code else None
    outputs = {name: path for name in _FORMATS if (path := getattr(arguments, name))}
    _check_outputs(arguments, list(outputs.values()))
    chosen = {"modes": settings.chosen_modes, "torch_backend": settings.torch_backend}
    options = options_from(Namespace(**vars(arguments) | chosen))
    cache = Cache(paths.cache_root(), arguments.max_disk and parse_size(arguments.max_disk))
    uv = options.uv(cache)
    upgrade = _upgrade(arguments, settings, uv, cases)
    if any("+cpu" in s.info.packages.get("torch", "") for s in (upgrade.old, upgrade.new)):
        # Results on two devices cannot be compared.
        options = dataclasses.replace(options, device=options.device or "cpu")
    moved = {move.name for move in upgrade.moves}
    if "torch" not in moved and any(map(without_cuda.is_left_out, moved)):
        options = dataclasses.replace(options, keep_cuda=True)  # They are what is to be tested.

    progress = _Progress(Console(stderr=True))
    cpu_only = options.may_lack_cuda(upgrade.new.plan, case_set) and not (jobs or settings.tests)
    stacks = [side.stack for side in (upgrade.old, upgrade.new) if side.stack]
    installed = [to_install(stack, uv, cpu_only=cpu_only) for stack in stacks]
    if not upgrade.identical and (download := budget.download_for(installed, cache)):
        say(download)
    trials = Trials(case_set, options, cache, progress, settings.tests)
    with stopping_on_signals(trials.stop):
        verdicts = _rehearse(jobs, upgrade, settings, trials, uv)
        with progress, trials.keeping([upgrade.old.plan, upgrade.new.plan], cases):
            found = gate(
                upgrade,
                cases,
                settings,
                trials,
                today(),
                tell=progress.found,
                fail_fast=arguments.fail_fast,
            )
        found.jobs = verdicts
        if code and not found.upgrade.identical:
            found.code = compare(_judged(code, found.upgrade.old), _judged(code, found.upgrade.new))
        source = arguments.out / "results.json"
        content = Content(found, str(source), _command(arguments, settings), arguments.case or ())
        file.write(found.results, source)
        page = html.render(
            found.results,
            comparison=found.comparison,
            source=str(source),
            case_set=case_set,
            gate=content,
        )
        file.write_atomically(arguments.out / "index.html", page.encode())
        for name, path in outputs.items():
            if path == _STDOUT:
                print(_FORMATS[name](content), end="")
            else:
                file.write_atomically(path, _FORMATS[name](content).encode())
    terminal.print_gate(content, Console(stderr=_STDOUT in outputs.values()))
    return found.exit_code


def _rehearse(
    jobs: Sequence[Job], upgrade: Upgrade, settings: Settings, trials: Trials, uv: Uv
) -> list[JobVerdict]:
    if upgrade.identical or not jobs:
        return []
    with rehearser(settings, trials.options.limits, trials.stop) as runner:
        before, after = (planned(side.plan, uv, say) for side in (upgrade.old, upgrade.new))
        pairs = [rehearse_upgrade(before, after, job, runner) for job in jobs]
    judge = Judge(trials.case_set.known, settings.waivers, today(), settings.job_text)
    return [judge.verdict(job, new, old) for job, (old, new) in zip(jobs, pairs, strict=True)]


def _judged(code: Code, side: Side) -> Verdict:
    pinned = {name: pin.version for name, pin in side.pins.items() if pin.version}
    lines = {name: pin.line for name, pin in side.pins.items()}
    from_source = [name for name, pin in side.pins.items() if pin.url]
    return judge(code, side.stack.packages if side.stack else pinned, lines, from_source)


def _cases(arguments: Namespace, settings: Settings, case_set: CaseSet) -> list[Case]:
    if arguments.only_jobs:
        if not settings.jobs:
            raise BadInputError('--only-jobs leaves nothing to run. Add --job "python train.py".')
        return []
    team_tests.check(settings.tests)
    if arguments.only_tests:
        if not settings.tests:
            raise BadInputError("--only-tests leaves nothing to run. Add --tests PATH.")
        return []
    cases = [
        case
        for case in case_set.select(arguments.case, thorough=settings.thorough)
        if set(settings.used_modes).intersection(case.modes)
        and (not settings.trainers or any(map(case.concerns, settings.trainers)))
    ]
    if not cases:
        raise BadInputError("No case is left to run. Widen --case, --trainer or --mode.")
    return cases


def _upgrade(arguments: Namespace, settings: Settings, uv: Uv, cases: Sequence[Case]) -> Upgrade:
    given = (arguments.old, arguments.new)
    if given == ("-", "-"):
        raise BadInputError("Standard input can be only one side. Give the other as a file.")
    read = [
        read_pins(argument, python=settings.python or None, include=settings.include)
        for argument in given
    ]
    catalogue, plans = Catalogue.load(), []
    for argument, pins in zip(given, read, strict=True):
        # A side that states no Python takes the other's, or the gate would test a change of Python.
        python = python_for(settings.python, pins, *read)
        if not (settings.python or pins.python) and python != RUNNING_PYTHON:
            pins = _read_for(python, argument, pins, settings.include)
        print_reading(pins)
        plan = plan_pins(
            pins.requirements,
            python=python,
            as_of=settings.as_of or "today",
            catalogue=catalogue,
            include=settings.include,
        )
        named = cases if arguments.case or settings.thorough else ()
        plans.append((joined(plan, settings.used_modes, named), pins))
    with ThreadPoolExecutor() as threads:
        old, new = threads.map(lambda side: resolved(side[0], side[1], uv), plans)
    return Upgrade(old, new)


def _read_for(python: str, argument: str, first: Pins, include: Sequence[str]) -> Pins:
    """Again, since markers depend on the Python. A pipe can be read only once."""
    is_pipe = argument == "-" or (os.path.exists(argument) and not os.path.isfile(argument))  # noqa: PTH110, PTH113
    return first if is_pipe else read_pins(argument, python=python, include=include)


def _check_outputs(arguments: Namespace, named: list[Path]) -> None:
    """Before the run, so that minutes of it do not end in a typo or in the loss of an input."""
    if named.count(_STDOUT) > 1:
        raise BadInputError("Only one format can go to standard output. Give the others a file.")
    files = [arguments.out / "results.json", arguments.out / "index.html", *named]
    taken = {os.path.realpath(argument) for argument in (arguments.old, arguments.new)}
    for path in (path for path in files if path != _STDOUT):
        if os.path.realpath(path) in taken:
            raise BadInputError("It is named twice. Give each output a file of its own.", file=path)
        taken.add(os.path.realpath(path))
        check_writable(path)


def _command(arguments: Namespace, settings: Settings) -> list[str]:
    command = [
        "trl-compat",
        "gate",
        f"--from={scrub(arguments.old)}",
        f"--to={scrub(arguments.new)}",
    ]
    for name in ("python", "as_of", "torch_backend", "config", "device"):
        if value := getattr(arguments, name):
            command.append(f"--{name.replace('_', '-')}={value}")
    command += [f"--include={name}" for name in settings.include]
    # The team's settings would turn these on again.
    switches = {"--no-with-fixes": arguments.with_fixes, "--no-numerics": arguments.numerics}
    command += [flag for flag, given in switches.items() if given is False]
    return command + FLAGS[settings.variant].split()
