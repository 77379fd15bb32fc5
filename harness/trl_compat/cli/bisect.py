"""`trl-compat bisect`."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
import threading
from argparse import Namespace
from collections.abc import Callable

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from trl_compat import paths
from trl_compat.advice.history import History, Walk, hints, releases_of
from trl_compat.advice.job_trials import JobTrials
from trl_compat.advice.minimal_change import Resolved, Resolver, by_name
from trl_compat.advice.trials import CaseTrials, ScriptTrials, Trial
from trl_compat.cli.advising import answer, pins_and_python
from trl_compat.errors import BadInputError, UnresolvableError, nearest
from trl_compat.files.cache import Cache
from trl_compat.jobs.command import parse_jobs
from trl_compat.jobs.stacks import rehearser
from trl_compat.jobs.verdict import Judge
from trl_compat.model.modes import MODES, SINGLE
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE
from trl_compat.releases.catalogue import Catalogue
from trl_compat.report import bisection
from trl_compat.report.text import plain
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import stopping_on_signals
from trl_compat.runner.work import Options
from trl_compat.settings.pyproject import Settings, check_package
from trl_compat.settings.waivers import today
from trl_compat.stacks.solver import Pin
from trl_compat.stacks.uv import Uv
from trl_compat.worker.process_tree import Limits


def run(arguments: Namespace) -> int:
    package, stop = check_package(arguments.package), threading.Event()
    uv = Uv(Cache(paths.cache_root()), torch_backend=arguments.torch_backend)
    with contextlib.ExitStack() as held:
        if arguments.job:
            trials, declared = _of_job(arguments, uv, stop, held)
        else:
            trials, declared = (_of_script if arguments.script else _of_case)(arguments, uv, stop)
        return _bisect(arguments, package, trials, declared, uv, stop)


def _bisect(
    arguments: Namespace,
    package: str,
    trials: Callable[[Resolved], Trial],
    declared: Ranges,
    uv: Uv,
    stop: threading.Event,
) -> int:
    given, python = pins_and_python(arguments.stack, arguments.python)
    pins, catalogue = by_name(given.requirements), Catalogue.load()
    within = _window(arguments.range, pins.get(package, package))
    history = History(package, releases_of(package, within, python, catalogue))

    include = [name for name in (*arguments.include, package) if name not in CORE]
    resolver = Resolver(uv, catalogue, python, arguments.as_of or "pins", include)
    try:
        resolved = resolver.exactly(({package: package} | pins).values())
    except UnresolvableError as error:
        raise BadInputError(f"--stack does not resolve, so loosen a pin. {error}") from None
    base = resolved.stack
    for note in resolved.notes:
        print(plain(note), file=sys.stderr)
    first, last = history.releases[0].version, history.releases[-1].version
    beside = (f"{n} {base.packages[n]}" for n in CORE if n != package and n in base.packages)
    print(f"Bisecting {package} {first} to {last}, beside {', '.join(beside)}.", file=sys.stderr)

    with stopping_on_signals(stop):
        if isinstance(trials, JobTrials):
            trials.begin(resolved)
        for index in Walk(history, pins, base, resolver, trials).steps(
            hints(history, base, declared)
        ):
            if stop.is_set():
                raise KeyboardInterrupt
            print(bisection.step(history, index), file=sys.stderr, flush=True)
    answer(bisection.lines(history), bisection.document(history), as_json=arguments.json)
    return history.exit_code


_Trials = tuple[Callable[[Resolved], Trial], Ranges]


def _of_case(arguments: Namespace, uv: Uv, stop: threading.Event) -> _Trials:
    if arguments.script_args:
        raise BadInputError("--script-args goes with --script.")
    case_set = CaseSet(arguments.repros)
    case = case_set.cases.get(arguments.case)
    if case is None:
        offer = nearest(arguments.case, case_set.cases)
        raise BadInputError(f"No case has the id '{arguments.case}'. {offer}")
    mode = arguments.mode or next((m for m in case.modes if m in case.strikes_in), case.modes[0])
    if mode not in case.modes:
        raise BadInputError(f"{case.id} does not run in {mode} mode: {case.why_not_in(mode)}")
    options = Options(
        modes=(mode,),
        variants=("stock",),
        device=arguments.device,
        jobs=machine.default_jobs(),
        fresh=arguments.fresh,
        repeats=1,
        limits=Limits(time=arguments.time_limit),
        torch_backend=arguments.torch_backend,
    )
    return CaseTrials(case, options, case_set, uv, stop, _pattern(arguments.match)), case.strikes


def _of_job(
    arguments: Namespace, uv: Uv, stop: threading.Event, held: contextlib.ExitStack
) -> _Trials:
    if arguments.script_args or arguments.device or arguments.repros:
        raise BadInputError("--script-args, --device and --repros do not go with --job.")
    (job,) = parse_jobs([arguments.job])
    settings = Settings(mode=arguments.mode or "")
    runner = held.enter_context(rehearser(settings, Limits(time=arguments.time_limit), stop))
    judge = Judge(CaseSet(contracts=False).known, (), today())
    return JobTrials(job, runner, judge, uv, _pattern(arguments.match)), Ranges("")


def _of_script(arguments: Namespace, uv: Uv, stop: threading.Event) -> _Trials:
    script = arguments.script
    if arguments.repros or arguments.device:
        raise BadInputError("--repros and --device go with --case.")
    if not os.path.isfile(script):  # noqa: PTH113 (it takes a name that is too long, too)
        raise BadInputError("There is no such file. Give --script your own script.", file=script)
    distributed = MODES[arguments.mode or SINGLE].distributed
    if script.suffix != ".py" and (distributed or not os.access(script, os.X_OK)):
        problem = "Give a .py file, or without --mode ddp one that is executable (chmod +x)."
        raise BadInputError(problem, file=script)
    try:
        words = shlex.split(arguments.script_args)
    except ValueError as error:
        raise BadInputError(f"--script-args: {error}. Quote them as in a shell.") from None
    ranks, match = 2 if distributed else 1, _pattern(arguments.match)
    return ScriptTrials(script, words, ranks, arguments.time_limit, uv, stop, match), Ranges("")


def _pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(text) if text else None
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInputError(f"--match is not a regular expression: {error}.") from None


def _window(given: str | None, pin: str) -> SpecifierSet:
    """An exact pin says where the user stands. A range says where to look."""
    if given is None:
        return SpecifierSet() if Pin.parse(pin).version else Requirement(pin).specifier
    try:
        return SpecifierSet(given)
    except InvalidSpecifier:
        raise BadInputError(f"'{given}' is not a range. Write one like '>=4.36,<4.47'.") from None
