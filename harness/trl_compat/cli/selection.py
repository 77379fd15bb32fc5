"""From the options of `matrix` to the work that they ask for."""

from __future__ import annotations

import dataclasses
import sys
from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from trl_compat import paths
from trl_compat.cli.advising import pins_and_python
from trl_compat.errors import BadInputError, nearest
from trl_compat.files.cache import parse_size
from trl_compat.kit.cases import Case
from trl_compat.model import modes
from trl_compat.model.stack import Plan
from trl_compat.pins.plan import parse_as_of, plan_pins
from trl_compat.profiles.matrix_file import ALONE, load_matrix
from trl_compat.releases.catalogue import Catalogue
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.work import (
    Options,
    Work,
    at_boundaries,
    by_torch_build,
    joined,
    with_fixes_alone,
    with_repros_once,
)
from trl_compat.stacks.here import here
from trl_compat.worker import variants
from trl_compat.worker.process_tree import Limits


def limits_from(arguments: Namespace) -> Limits:
    memory = arguments.memory_limit
    limits = {
        "stall": arguments.stall_limit,
        "time": arguments.time_limit,
        "memory": parse_size(memory) if memory else min(Limits.memory, machine.memory() * 3 // 4),
    }
    return Limits(**{name: value for name, value in limits.items() if value is not None})


def options_from(arguments: Namespace) -> Options:
    given = {
        "modes": tuple(sorted(set(arguments.modes), key=modes.order)) or None,
        # Stock comes first, since the others are judged against it.
        "variants": tuple(sorted(arguments.variant, key="stock".__ne__)) or None,
        "repeats": arguments.repeats,
    }
    options = Options(
        device=arguments.device,
        ranks=arguments.ranks,
        jobs=arguments.jobs or machine.default_jobs(),
        fresh=arguments.fresh,
        isolate=arguments.isolate,
        limits=limits_from(arguments),
        torch_backend=arguments.torch_backend,
        share_gpu=getattr(arguments, "share_gpu", False),  # The gate has no such option.
    )
    return dataclasses.replace(options, **{k: v for k, v in given.items() if v is not None})


def works_from(arguments: Namespace, case_set: CaseSet) -> tuple[str, list[Work]]:
    """The profile's name, if there is one, and the work in the order to do it in.

    Where `--variant` or `--mode` is not given, this sets it to the profile's.
    """
    _refuse_idle_options(arguments)
    catalogue = Catalogue.load()

    def cases(patterns: Sequence[str]) -> tuple[Case, ...]:
        chosen = case_set.select(patterns, arguments.trainer, thorough=arguments.thorough)
        return tuple(filter(runs, chosen))

    def runs(case: Case) -> bool:
        return any(mode in case.modes for mode in arguments.modes or modes.DEFAULT)

    once: list[Case] = []
    name, cases_are_named = "", bool(arguments.case or arguments.thorough)
    if arguments.here:
        plan, stack = here()
        works = [Work(plan, cases(arguments.case), (stack, Path(sys.executable)))]
    elif arguments.stack:
        plans = [_plan(pins, arguments, catalogue) for pins in arguments.stack]
        works = [Work(plan, cases(arguments.case)) for plan in plans]
    else:
        file = arguments.matrix or _default_matrix()
        matrix = load_matrix(file, case_ids=case_set.cases, catalogue=catalogue)
        profile = matrix.profile(arguments.profile)
        if profile.around and not arguments.modes:  # Each bug runs in the mode that it needs.
            arguments.modes = list(modes.NAMES)
        arguments.modes = arguments.modes or list(profile.modes)
        cases_are_named |= bool(profile.cases or profile.around)
        name, chosen = profile.name, cases(arguments.case or profile.cases)
        arguments.variant = arguments.variant or list(profile.variants)
        works = [Work(plan, chosen) for plan in profile.plans]
        if profile.repros_once and not arguments.case:
            once = [case for case in cases(()) if case.signature]
        if profile.around:
            witnesses = cases(profile.witnesses) if profile.witnesses and not arguments.case else ()
            works = at_boundaries(profile.around, chosen, witnesses)
        works = [dataclasses.replace(w, plan=_redated(w.plan, arguments.as_of)) for w in works]
    if not arguments.here:
        works = [_joined(work, arguments.modes, cases_are_named) for work in works]
    works = with_repros_once(works, once, catalogue)
    ids = [work.plan.id for work in works]
    for wanted in arguments.only_stack:
        if wanted not in ids:
            raise BadInputError(f"No stack has the id '{wanted}'. {nearest(wanted, ids)}")
    gates = {id: case.fix_when for id, case in case_set.describe().items() if case.has_fix}
    _check_variants(arguments.variant, gates)
    distinct = {
        work.plan.id: with_fixes_alone(work, gates) if ALONE in arguments.variant else work
        for work in works
        if work.plan.id in (arguments.only_stack or ids) and any(map(runs, work.cases))
    }
    if not distinct:
        raise BadInputError("No case is left to run. Widen --case, --trainer or --mode.")
    return name, by_torch_build(list(distinct.values()), catalogue)


def _joined(work: Work, chosen: Sequence[str], cases_are_named: bool) -> Work:
    used = {mode for case in work.cases for mode in case.modes if mode in chosen}
    plan = joined(work.plan, used, work.cases if cases_are_named else ())
    return dataclasses.replace(work, plan=plan)


def _check_variants(names: Sequence[str], fixes: Collection[str]) -> None:
    known = [*variants.NAMES, ALONE, *(variants.ONLY + fix for fix in fixes)]
    for name in names:
        if name not in known:
            raise BadInputError(f"No variant is called '{name}'. {nearest(name, known)}")


def _refuse_idle_options(arguments: Namespace) -> None:
    if arguments.python and not arguments.stack:
        raise BadInputError(
            "--python goes with --stack. A profile names its Python in matrix.yaml."
        )
    if arguments.matrix and (arguments.stack or arguments.here):
        raise BadInputError("--matrix gives profiles. Leave it out with --stack and --here.")
    if arguments.here and (arguments.as_of or arguments.torch_backend or arguments.max_disk):
        raise BadInputError(
            "--here installs nothing: drop --as-of, --torch-backend and --max-disk."
        )


def _default_matrix() -> Path:
    own = Path("matrix.yaml")
    return own if own.is_file() else paths.shipped("matrix.yaml")


def _plan(argument: str, arguments: Namespace, catalogue: Catalogue) -> Plan:
    pins, python = pins_and_python(argument, arguments.python)
    as_of = arguments.as_of or "pins"
    return plan_pins(pins.requirements, python=python, as_of=as_of, catalogue=catalogue)


def _redated(plan: Plan, as_of: str | None) -> Plan:
    if as_of is None:
        return plan
    return msgspec.structs.replace(plan, as_of=parse_as_of(as_of) or plan.pins_date)
