"""False alarms on harmless upgrades, and outcomes that differ from one run to the next."""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import measure, stock_runs
from trl_compat.gate.trials import Place
from trl_compat.model.modes import Mode
from trl_compat.model.outcomes import NO_ANSWER
from trl_compat.model.stack import Plan
from trl_compat.pins.plan import plan_pins
from trl_compat.releases.catalogue import Catalogue
from trl_compat.report.text import one_line
from trl_compat.results.compare import NEWLY_BROKEN
from trl_compat.results.record import Result
from trl_compat.runner.case_set import CaseSet

#: A first stack, and the upgrades that follow it one by one, so that each reuses the last one's
#: results. Model-labelled harmless, from the releases' diffs. wandb is the newest pin of each
#: chain, which holds the date, and so every unpinned package, still.
CHAINS = {
    "trl==0.25.0 transformers==4.57.3 accelerate==1.11.0 peft==0.18.0 datasets==4.4.1 "
    "torch==2.7.1 wandb==0.24.1": (
        "trl==0.25.1",  # The command's logger, and the type of `lr_scheduler_kwargs`.
        # A decorator's spelling, deprecated ways to generate, and Qwen2-VL's config.
        "transformers==4.57.6",
    ),
    "trl==0.25.1 transformers==4.57.5 accelerate==1.11.0 peft==0.18.0 datasets==4.4.1 "
    "torch==2.7.1 wandb==0.24.1": (
        "accelerate==1.12.0",  # Sequence and tensor parallelism.
        "peft==0.18.1",  # Guards for torch without `distributed`, and for transformers 5.
        "datasets==4.4.2",  # Builders, and how a column prints.
        "datasets==4.5.0",  # A new file format.
    ),
    "trl==1.14.0 transformers==5.16.0 accelerate==1.15.0 peft==0.21.1 datasets==5.0.0 "
    "torch==2.10.0 wandb==0.31.0": (
        "trl==1.14.1",  # vLLM, and two options that the scripts did not pass on.
        "transformers==5.16.1",  # A new model, and tensor parallelism.
        "peft==0.21.2",  # Generation with an encoder-decoder.
        "datasets==5.0.1",  # Loading, exports and JSON columns.
    ),
}
RUNS = 10
_PYTHON = "3.11"
_ALARMS = {*NEWLY_BROKEN, "feature-removed", "numbers-changed"}


def upgrades() -> Iterator[tuple[str, str, str]]:
    """The old pins, the new pins, and the one pin that is new."""
    for old, steps in CHAINS.items():
        for step in steps:
            name = step.partition("==")[0]
            new = " ".join(step if pin.startswith(f"{name}==") else pin for pin in old.split())
            yield old, new, step
            old = new


def newest_upgrade() -> tuple[str, str]:
    old, new, _ = list(upgrades())[-1]
    return old, new


def counts(trainers: Sequence[str], modes: Sequence[Mode], *, jobs: int, dry_run: bool) -> bool:
    """True if every run gave an answer, with no false alarm and no outcome that differs."""
    if dry_run:
        for old, new, _ in upgrades():
            print("Resolves:", ", ".join(stock_runs.differences(_plan(old), _plan(new)).values()))
        return True
    print(f"For {', '.join(trainers)}, in {' and '.join(modes)} mode:")
    no_alarm = _gates(trainers, modes, jobs)
    return _repeated(trainers, modes, jobs) and no_alarm


def alarms(gate: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The findings of a gate's JSON that fail it, or that say that a trainer trains differently."""
    return [one for one in gate["findings"] if one["fails"] or one["change"] in _ALARMS]


def unsteady(results: Sequence[Result]) -> dict[Place, Counter[str]]:
    """For each contract whose outcome was not always the same, how often it had each."""
    seen = defaultdict[Place, Counter[str]](Counter)
    for result in results:
        seen[Place.of(result)][f"{result.outcome} {result.blocked_by}".strip()] += 1
    return {place: outcomes for place, outcomes in seen.items() if len(outcomes) > 1}


def _plan(pins: str) -> Plan:
    return plan_pins(pins.split(), python=_PYTHON, catalogue=Catalogue.load())


def _gates(trainers: Sequence[str], modes: Sequence[Mode], jobs: int) -> bool:
    command = [sys.executable, "-m", "trl_compat", "gate", "--python", _PYTHON, "--as-of", "pins"]
    command += ["--trainer", *trainers, "--jobs", str(jobs)]
    command += ["--mode", *modes] if len(modes) == 1 else []
    total = alarmed = untold = 0
    for old, new, step in upgrades():
        with tempfile.TemporaryDirectory() as out:
            written = Path(out, "gate.json")
            cost = measure.run(
                [*command, "--from", old, "--to", new, "--out", out, "--json", written]
            )
            if not written.exists():
                raise SystemExit(f"Exit {cost.code} from the gate from '{old}' to '{new}'.")
            gate = json.loads(written.read_text())
        found = alarms(gate)
        open_questions = [one for one in gate["findings"] if one["change"] == "could-not-tell"]
        total, alarmed = total + 1, alarmed + bool(found)
        untold += bool(open_questions or gate["nothing_to_compare"])
        compared = f"{len(gate['comparisons'])} compared, exit {cost.code}"
        measure.show(f"The gate to {step}", compared)
        for one in (*found, *open_questions):
            print(f"  {one['change']}: {one_line(one['title'])} ({', '.join(one['cases'])})")
        for line in gate["nothing_to_compare"]:
            print(f"  {line}")
    measure.show("Harmless upgrades with a false alarm", f"{alarmed} of {total}", "none")
    measure.show("Harmless upgrades with a question left open", f"{untold} of {total}", "none")
    return not (alarmed or untold)


def _repeated(trainers: Sequence[str], modes: Sequence[Mode], jobs: int) -> bool:
    case_set, pins = CaseSet(), newest_upgrade()[1]
    places = {
        Place(case.id, mode, "stock")
        for mode in modes
        for case in stock_runs.contracts(case_set.select(), trainers, mode)
    }
    # With no repeats each outcome is that of one attempt, and none is turned into `flaky`.
    with stock_runs.running(case_set, jobs=jobs, repeats=0) as trials:
        runs = [trials.run([_plan(pins)], places, fresh=True) for _ in range(RUNS)]
    results = [result for run in runs for result in run.results]
    if missing := [result for result in results if result.outcome in NO_ANSWER]:
        print(f"{len(missing)} results are missing, such as {missing[0].case}: {missing[0].reason}")
    differing = unsteady([result for result in results if result.outcome not in NO_ANSWER])
    print(f"{RUNS} fresh runs on {pins}:")
    for place, outcomes in differing.items():
        told = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        print(f"  {place.case} ({place.mode}): {told}")
    measure.show("Contracts whose outcome differs", f"{len(differing)} of {len(places)}", "none")
    return not (differing or missing)
