"""`trl-compat matrix --stale`: lists the stale published results, and plans their runs."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Callable

from trl_compat.errors import BadInputError, nearest
from trl_compat.model import modes
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results import published
from trl_compat.results.record import Result
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.stale import NO_LONGER_RUN, stale, works_for
from trl_compat.runner.work import Work, by_torch_build


def stale_works(arguments: Namespace, case_set: CaseSet, say: Callable[[str], None]) -> list[Work]:
    """Where `--mode` or `--device` is not given, this sets it to what those results need."""
    for name in ("matrix", "python", "as_of", "torch_backend", "unpublished", "repros"):
        if getattr(arguments, name):
            flag = name.replace("_", "-")
            raise BadInputError(f"--stale runs each result as it was published. Drop --{flag}.")
    files = {file.name.partition(".")[0]: file for file in published.files()}
    for name in arguments.stale:
        if name not in files:
            problem = f"No published file is called '{name}'. {nearest(name, files)}"
            raise BadInputError(f"{problem} There are: {', '.join(files)}.")
    chosen = {case.id for case in case_set.select(arguments.case, arguments.trainer, thorough=True)}
    arguments.device = arguments.device or "cpu"

    def is_wanted(result: Result) -> bool:
        return (
            result.case in chosen
            and result.device == arguments.device
            and result.ranks in (1, arguments.ranks)
            and result.mode in (arguments.modes or modes.NAMES)
            and result.variant in (arguments.variant or [result.variant])
            and result.stack in (arguments.only_stack or [result.stack])
        )

    parts = {name: published.outcomes(files[name]) for name in arguments.stale or files}
    wanted = []
    for name, part in parts.items():
        found = list(stale(part, case_set))
        reasons = Counter(why for _, why in found).most_common()
        why = f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons)})" * bool(found)
        say(f"{name}: {len(found):,} of {len(part.results):,} results are stale{why}.")
        wanted += [result for result, why in found if why != NO_LONGER_RUN and is_wanted(result)]
    arguments.modes = list({result.mode for result in wanted})
    works = works_for(wanted, published.newest_of(parts.values()), case_set)
    return by_torch_build(works, Catalogue.load())
