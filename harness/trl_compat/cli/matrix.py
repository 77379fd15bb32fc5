"""`trl-compat matrix`."""

from __future__ import annotations

import sys
from argparse import Namespace

from rich.console import Console

from trl_compat import paths
from trl_compat.cli.output import check_writable
from trl_compat.cli.selection import options_from, works_from
from trl_compat.cli.stale import stale_works
from trl_compat.errors import BadInputError
from trl_compat.files.cache import Cache, parse_size
from trl_compat.model.stack import digest
from trl_compat.report import html, terminal
from trl_compat.report.progress import Progress
from trl_compat.report.text import one_line
from trl_compat.results import file
from trl_compat.results.earlier import EarlierResults
from trl_compat.results.published import published
from trl_compat.results.verdict import judge, known_failures
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.measure import measure, stopping_on_signals
from trl_compat.runner.schedule import Schedule
from trl_compat.runner.work import shard, unpublished
from trl_compat.stacks.environment import is_built


def run(arguments: Namespace) -> int:
    case_set = CaseSet(arguments.repros)
    cache = Cache(paths.cache_root(), arguments.max_disk and parse_size(arguments.max_disk))
    if arguments.stale is None:
        profile, works = works_from(arguments, case_set)
    else:
        profile, works = "stale", stale_works(arguments, case_set, print)
        if not works:
            print(f"None is left to measure on {arguments.device}.")
            return 0
    options = options_from(arguments)
    if not arguments.dry_run:
        check_writable(arguments.out / "results.json")
        check_writable(arguments.out / "index.html")
    shipped = published(outcomes_only=True)
    if arguments.unpublished:
        works = unpublished(works, options, len(machine.find_gpus()), shipped)
        if not works:
            raise BadInputError("The published results hold all of this. Drop --unpublished.")
    planned = [(work.plan.id, [case.id for case in work.cases]) for work in works]
    selection = digest(planned, options.modes, options.variants, options.ranks, options.device)
    if arguments.shard:
        index, count = arguments.shard
        works = shard(works, index, count, shipped)
    failures, earlier = known_failures(shipped), EarlierResults(shipped)
    del shipped  # The run's own results need its memory.
    progress = Progress(Console(stderr=True))
    schedule = Schedule(works, options, case_set, cache, failures, progress, earlier)
    if arguments.dry_run:
        _preview(schedule, cache)
        return 0

    progress.total = sum(len(stack_run.cells) for stack_run in schedule.stack_runs)
    if download := schedule.download():
        print(download, file=sys.stderr)
    with stopping_on_signals(schedule.stop):
        with progress:
            results = measure(schedule, profile=profile, selection=selection, shard=arguments.shard)
        verdict = judge(results, failures, earlier)
        file.write(results, arguments.out / "results.json")
        source = str(arguments.out / "results.json")
        page = html.render(results, verdict, source=source, case_set=case_set)
        file.write_atomically(arguments.out / "index.html", page.encode())
    console = Console()
    terminal.print_table(results, console)
    print(f"Wrote {arguments.out / 'results.json'} and {arguments.out / 'index.html'}.")
    terminal.print_verdict(results, verdict, console)
    return verdict.exit_code


def _preview(schedule: Schedule, cache: Cache) -> None:
    schedule.preview()
    for stack_run in schedule.stack_runs:
        plan, stack = stack_run.info.plan, stack_run.info.stack
        if stack is None:
            state = "not resolved yet" if stack_run.left() else "unresolvable"
        else:
            state = "installed" if stack_run.work.present or is_built(stack, cache) else "resolved"
        pins = one_line(" ".join(plan.pins + plan.held))
        left = f"{len(stack_run.left())} of {len(stack_run.cells)} left"
        print(
            f"{plan.id}  {left:>17}  {state:<16}  Python {plan.python}  {plan.as_of[:10]}  {pins}"
        )
    left_in_all = sum(len(stack_run.left()) for stack_run in schedule.stack_runs)
    print(f"{len(schedule.stack_runs)} stacks, {left_in_all} results left to run.")
