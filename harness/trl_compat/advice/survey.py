"""What `check` needs to know of all the results together, worked out once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from trl_compat.model.modes import SHARDED
from trl_compat.model.outcomes import MEASURED
from trl_compat.model.ranges import Ranges
from trl_compat.results.record import CaseInfo, Result, Results
from trl_compat.results.verification import sufficient_sample, verify

#: A stack ran the contracts, and not only `trains`, if it ran this many, or most of them.
_MANY_CONTRACTS = 100


class RangeStatus(msgspec.Struct, frozen=True, array_like=True):
    """What `results.verification` concludes of one bug."""

    confirmed: bool
    contradicted: bool
    verified: bool


class StackFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    measured: bool = False
    ran_contracts: bool = False
    #: Some trainer got past its import, on stock.
    worked_on_stock: bool = False
    #: For each trainer, the modes in which it trained, in any variant.
    trained_in: dict[str, list[str]] = {}
    #: The resolver's reason, if the pins did not resolve.
    unresolvable: str | None = None


#: `cured` means that it strikes, and that its fix cures it. In `mixed`, the runs disagree.
Shown = Literal["clear", "strikes", "cured", "mixed"]


class Survey(msgspec.Struct, frozen=True):
    stacks: dict[str, StackFacts]
    bugs: dict[str, RangeStatus]
    #: For each bug, the contracts that it was seen to block, without their trainer's name.
    blocked: dict[str, list[str]]
    #: For each bug that needs an option: the stacks that lacked it, and those that had it.
    options: dict[str, tuple[list[str], list[str]]]
    #: For each bug, what its repro showed inside its range in each sharded mode.
    sharded: dict[str, dict[str, Shown]]


def survey(results: Results, options: Mapping[str, tuple[str, ...]]) -> Survey:
    """`options` has each bug, with the options that its repro needs."""
    cases = results.cases
    on_stack: dict[str, list[Result]] = {id: [] for id in results.stacks}
    blocked: dict[str, set[str]] = defaultdict(set)
    lacked: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for run in results.results:
        on_stack[run.stack].append(run)
        if run.blocked_by and (case := cases[run.case]).kind == "contract":
            blocked[run.blocked_by].add(run.case.removeprefix(f"{case.trainer}-"))
        if options.get(run.case) and run.outcome in ("pass", "bug", "unsupported"):
            lacks = run.outcome == "unsupported" and run.reason.endswith(options[run.case])
            lacked[run.case, lacks].add(run.stack)
    contracts = {id for id, case in cases.items() if case.kind == "contract"}
    few = [run for runs in on_stack.values() for run in sufficient_sample(runs, options)]
    verified = verify(msgspec.structs.replace(results, results=few))
    return Survey(
        {id: _facts(runs, cases, contracts) for id, runs in on_stack.items()},
        {id: RangeStatus(v.confirmed, bool(v.against), v.verified) for id, v in verified.items()},
        {bug: sorted(names) for bug, names in blocked.items()},
        {
            id: (sorted(lacked[id, True]), sorted(lacked[id, False]))
            for id, needed in options.items()
            if needed
        },
        _in_sharded_modes(results),
    )


def _in_sharded_modes(results: Results) -> dict[str, dict[str, Shown]]:
    seen: dict[tuple[str, str], set[tuple[bool, str]]] = defaultdict(set)
    for run in results.results:
        case = results.cases[run.case]
        ran = run.mode in SHARDED and run.outcome in ("pass", "bug") and case.kind == "repro"
        ran = ran and run.variant in ("stock", "fixed")
        if ran and Ranges(case.strikes).hold(results.stacks[run.stack].packages):
            seen[run.case, run.mode].add((run.variant == "fixed", run.outcome))
    found: dict[str, dict[str, Shown]] = defaultdict(dict)
    for (id, mode), outcomes in seen.items():
        stock = {outcome for is_fixed, outcome in outcomes if not is_fixed}
        fixed = {outcome for is_fixed, outcome in outcomes if is_fixed}
        if stock == {"bug"}:
            found[id][mode] = "cured" if fixed == {"pass"} else "strikes"
        elif "bug" in stock | fixed:
            # Where another bug stops `stock` first, only a run with the fixes gets as far as this.
            found[id][mode] = "mixed" if "pass" in stock | fixed else "strikes"
        elif stock:
            found[id][mode] = "clear"
    return dict(found)


def _facts(
    runs: Sequence[Result], cases: Mapping[str, CaseInfo], contracts: set[str]
) -> StackFacts:
    passed = [run for run in runs if run.outcome == "pass" and cases[run.case].trainer]
    trained_in: dict[str, set[str]] = defaultdict(set)
    for run in passed:
        if run.case == f"{(trainer := cases[run.case].trainer)}-trains":
            trained_in[trainer].add(run.mode)
    ran = len(contracts & {run.case for run in runs})
    return StackFacts(
        measured=any(run.outcome in MEASURED for run in runs),
        ran_contracts=ran >= _MANY_CONTRACTS or 2 * ran > len(contracts),
        worked_on_stock=any(
            run.variant == "stock" and not run.case.endswith("-imports") for run in passed
        ),
        trained_in={name: sorted(modes) for name, modes in trained_in.items()},
        unresolvable=runs[0].reason if runs and runs[0].outcome == "unresolvable" else None,
    )
