"""`trl-compat suggest`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from trl_compat import paths
from trl_compat.advice import proof, team_code
from trl_compat.advice.answer import Answer
from trl_compat.advice.check import check
from trl_compat.advice.given_versions import GivenVersions, of_stack
from trl_compat.advice.knowledge import Knowledge
from trl_compat.advice.minimal_change import Resolver, by_name
from trl_compat.advice.offers import offers
from trl_compat.advice.pin_edits import Edit, PinEditor
from trl_compat.advice.published_knowledge import knowledge_of
from trl_compat.advice.suggest import Goal, Proposal, Suggestion
from trl_compat.cli.advising import answer, pins_and_python
from trl_compat.cli.arguments.gate import team_settings
from trl_compat.cli.output import check_writable
from trl_compat.code.reading import read_code
from trl_compat.code.uses import Code
from trl_compat.errors import UnresolvableError
from trl_compat.files.cache import Cache
from trl_compat.model.ranges import base_of
from trl_compat.model.stack import CORE
from trl_compat.report import pin_files, suggestion
from trl_compat.report.progress import Progress
from trl_compat.report.text import one_line, plain
from trl_compat.results.published import newest_of, published
from trl_compat.results.recommend import ranked
from trl_compat.results.record import Results
from trl_compat.results.verdict import known_failures
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import measure, stopping_on_signals
from trl_compat.runner.schedule import Schedule
from trl_compat.runner.work import Options, Work, further_packages, joined
from trl_compat.settings.pyproject import Settings, check_package
from trl_compat.settings.waivers import today
from trl_compat.stacks.solver import Pin
from trl_compat.stacks.uv import Uv

_MAIN = ("trl", "transformers")


def run(arguments: Namespace) -> int:
    settings, case_set = team_settings(arguments), CaseSet()
    keep = [check_package(name) for word in arguments.keep for name in word.split(",")]
    pins, python = pins_and_python(arguments.pins, settings.python)
    editor = PinEditor(arguments.pins, python) if arguments.diff else None
    if arguments.lock:
        check_writable(arguments.lock)
    code = read_code(arguments.code) if arguments.code else None
    if code and not settings.trainers:
        settings = replace(settings, trainers=team_code.trainers_in(code))
        if settings.trainers:
            print(f"The trainers in your code: {', '.join(settings.trainers)}.", file=sys.stderr)
    knowledge = knowledge_of(published(outcomes_only=True), case_set)
    uv = Uv(Cache(paths.cache_root()), torch_backend=settings.torch_backend)
    as_of = settings.as_of or "today"
    # Bugs depend on these too, though no training library requires them.
    further = further_packages(by_name(pins.requirements), settings.used_modes)
    include = tuple(dict.fromkeys([*settings.include, *sorted(further)]))
    resolver = Resolver(uv, knowledge.catalogue, python, as_of, include)
    device = arguments.trains_on or ""
    try:
        given = by_name(pins.requirements)
        goal = Goal(arguments.newest, partial(team_code.breaking, code or Code()))
        search = Suggestion(given, keep, knowledge, settings, resolver, today(), device, goal)
        found = offers(
            search,
            settings.trainers,
            code,
            allow_major=arguments.allow_major,
            newest=arguments.newest,
        )
    except UnresolvableError as error:
        line = f"No pins were found that resolve. Keep or pin less. {one_line(str(error), 600)}"
        _say([line], {"exit_code": 1, "pins": [], "conflict": str(error)}, arguments)
        return 1

    proposal, verified = found.chosen, None
    edits = editor.pinning(_to_pin(proposal, as_of)) if editor else []
    if arguments.verify:
        verified = _run(proposal, case_set, knowledge, settings, uv, arguments)
        now_known = knowledge_of(newest_of([knowledge.results, verified]), case_set)
        after = check(of_stack(proposal.resolved.stack), now_known, settings, today(), device)
        proposal = replace(proposal, after=proof.with_run(after, verified, settings, today()))
    measured = (
        []
        if code or arguments.newest
        else _best_measured(proposal, knowledge, settings, keep, device)
    )
    found = replace(found, chosen=proposal)
    _say(
        suggestion.lines(found, verified, measured),
        suggestion.document(found, verified, measured),
        arguments,
    )
    if editor:
        _print_patch(edits)
    if arguments.lock:
        arguments.lock.write_text(pin_files.lock(proposal.resolved), encoding="utf-8")
        print(f"Wrote the lock to {one_line(str(arguments.lock))}.", file=sys.stderr)
    return found.exit_code


def _say(lines: Iterable[str], document: dict[str, Any], arguments: Namespace) -> None:
    """With --diff, standard output is for the patch alone."""
    with redirect_stdout(sys.stderr if arguments.diff else sys.stdout):
        answer(lines, document, as_json=arguments.json)


def _to_pin(proposal: Proposal, as_of: str) -> dict[str, str]:
    """What moved. As of an earlier day, also what an installer would now choose otherwise."""
    versions = {move.package: move.new for move in proposal.moves}
    if versions and as_of != "today":
        pins = map(Pin.parse, proposal.pins)
        versions |= {pin.name: pin.version for pin in pins if pin.version}
    return versions


def _print_patch(edits: Sequence[Edit]) -> None:
    if not edits:
        print("There is nothing to patch.", file=sys.stderr)
        return
    if (folder := pin_files.folder_of(edits)) != Path.cwd().resolve():
        print(f"Apply the patch in {one_line(str(folder))}.", file=sys.stderr)
    patch = pin_files.patch(edits)
    if sys.stdout.isatty():
        print(plain(patch.decode(errors="backslashreplace")), end="")
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


def _run(
    proposal: Proposal,
    case_set: CaseSet,
    knowledge: Knowledge,
    settings: Settings,
    uv: Uv,
    arguments: Namespace,
) -> Results:
    # Only stock shows which bugs strike, and only the fixes show that they close the rest.
    closing = ["fixed"] if any(one.fix for one in proposal.after.having("strikes")) else []
    options = Options(
        modes=settings.used_modes,
        variants=tuple(dict.fromkeys(["stock", settings.variant, *closing])),
        device=arguments.device,
        jobs=machine.default_jobs(),
        fresh=arguments.fresh,
        torch_backend=settings.torch_backend,
    )
    work = Work(
        joined(proposal.resolved.plan, options.modes),
        proof.cases_for(case_set, settings, today(), arguments.trains_on or ""),
    )
    progress = Progress(Console(stderr=True))
    failures = known_failures(knowledge.results)
    schedule = Schedule([work], options, case_set, uv.cache, failures, progress)
    progress.total = len(schedule.stack_runs[0].cells)
    with stopping_on_signals(schedule.stop), progress:
        return measure(schedule)


def _best_measured(
    proposal: Proposal, knowledge: Knowledge, settings: Settings, keep: list[str], device: str
) -> list[str]:
    """If the proposal was never run, the best measured stack of its majors that is no worse."""
    if not settings.trainers or knowledge.stacks_like(proposal.after.given):
        return []
    own = proposal.resolved.stack.packages
    first, *others = (ranked(knowledge.results, name) for name in settings.trainers)
    for id in first:
        lock = knowledge.results.stacks[id].packages
        kept = (base_of(lock.get(name, "0")) == base_of(own.get(name, "0")) for name in keep)
        same_majors = (base_of(lock[n]).major == base_of(own[n]).major for n in _MAIN)
        if not all(kept) or not all(same_majors) or any(id not in other for other in others):
            continue
        there = check(GivenVersions(lock, complete=True), knowledge, settings, today(), device)
        if _harm(there) <= _harm(proposal.after):
            return [f"{name}=={lock[name]}" for name in CORE if name in lock]
    return []


def _harm(found: Answer) -> tuple[int, int]:
    striking = found.having("strikes")
    return sum(not finding.fix for finding in striking), len(striking)
