"""The runner, the two baselines and the floor, on the same stacks, cases and cores."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import measure
from benchmarks.baselines import Baseline, Wanted
from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.kit.cases import Case
from trl_compat.kit.signatures import Hangs
from trl_compat.results import file
from trl_compat.results.record import Result, Results
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.stacks.environment import environment
from trl_compat.stacks.uv import Uv
from trl_compat.worker import variables
from trl_compat.worker.conclusion import conclude

STACKS = ("trl==0.10.1 transformers==4.44.2 torch==2.3.1",)
#: The founding repros that cannot hang, and one contract: 40 results a stack.
CASES = (
    "sft-keep-columns",
    "sft-ragged-labels",
    "sft-peft-task-type",
    "dpo-wandb-pickle",
    "dpo-generate-prompt-key",
    "dpo-reference-frozen",
    "online-dpo-eval",
    "ppo-ddp-model-card",
    "ppo-ddp-save-policy",
    "dpo-trains",
)
HANGS = ("map-torch-hang",)
_TOOLS = ("pytest-xdist", "execnet", "pytest-forked", "py")


def compare(stacks: Sequence[str], hang_limit: float) -> bool:
    """Print the figures. False if the three disagree on any outcome."""
    case_set, cache = CaseSet(), Cache(paths.cache_root())
    uv, kit = Uv(cache), case_set.copy_for_stacks(cache.kits)
    agreed = True
    with contextlib.ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))

        def runner(cases: Sequence[str]) -> tuple[float, Results]:
            options = ["--stack", *stacks, "--case", *cases, "--device", "cpu", "--repeats", "0"]
            cost = measure.trl_compat("matrix", *options, "--fresh", "--out", scratch)
            return cost.seconds, file.read(scratch)

        # Untimed: all three get installed environments with bytecode.
        installed = runner(CASES)[1].stacks
        pythons = {
            key: held.enter_context(environment(info.stack, uv, cpu_only=True))
            for key, info in installed.items()
            if info.stack
        }
        tools = scratch / "tools"
        uv.install(_TOOLS, "--target", tools, "--python", next(iter(pythons.values())))
        # With this folder on the path, its `code.py` would hide the standard library's.
        shutil.copy(Path(__file__).with_name("baseline_plugin.py"), tools)

        for cases in (CASES, HANGS):
            hangs = any(isinstance(case_set.cases[id].signature, Hangs) for id in cases)
            seconds, results = runner(cases)
            what = f"{len(results.results)} results{f', hangs limited to {hang_limit:g} s' * hangs}"
            measure.show(f"The runner: {what}", f"{seconds:.1f} s")
            wanted = _attempts_behind(results, case_set, pythons)
            for name, target in (("plain", "15x"), ("tuned", "2x")):
                baseline = Baseline(
                    kit, tools, hang_limit if hangs else None, tuned=name == "tuned"
                )
                slower = baseline.run(wanted)
                found = f"{slower:.1f} s, {slower / seconds:.1f}x"
                measure.show(f"  {name}", found, "" if hangs else f"{target} or better")
                for result in results.results:
                    outcome = _outcome(baseline, result, case_set, pythons)
                    if outcome != result.outcome:
                        agreed = False
                        print(f"  {name} gives {outcome}, not {result.outcome}, for {result.key}")
            if not hangs:
                trainers = sorted({case_set.cases[id].trainer for id in cases})
                costs = [_import_cpu(p, kit, scratch, trainers) for p in pythons.values()]
                once, torchrun = map(sum, zip(*costs, strict=True))
                for name, imports, target in (
                    ("an import for each rank", 3 * once + torchrun, "within 1.2x"),
                    ("one import", once, ""),
                ):
                    floor = (imports + baseline.case_cpu) / machine.cores()
                    label = f"  floor, {name}: ({imports:.1f} + {baseline.case_cpu:.1f} s) / cores"
                    measure.show(label, f"{floor:.1f} s, {seconds / floor:.2f}x", target)
    measure.show("All three agree on every outcome", "yes" if agreed else "NO")
    return agreed


def _attempts_behind(
    results: Results, case_set: CaseSet, pythons: Mapping[str, Path]
) -> list[Wanted]:
    wanted = []
    for result in results.results:
        case, of = case_set.cases[result.case], functools.partial(_wanted, result, pythons)
        wanted.append(of(case))
        if result.outcome == "bug" and case.control:
            wanted.append(of(case, control=True))
        if result.blocked_by:
            wanted.append(of(case_set.cases[result.blocked_by]))
    return list(dict.fromkeys(wanted))


def _wanted(
    result: Result, pythons: Mapping[str, Path], case: Case, control: bool = False
) -> Wanted:
    return Wanted(pythons[result.stack], case, result.ranks, result.variant, control)


def _outcome(
    baseline: Baseline, result: Result, case_set: CaseSet, pythons: Mapping[str, Path]
) -> str:
    case, of = case_set.cases[result.case], functools.partial(_wanted, result, pythons)
    try:
        return conclude(
            case,
            baseline.attempts[of(case)],
            control=lambda: baseline.attempts[of(case, control=True)],
            known=case_set.known,
            attempt_of=lambda other: baseline.attempts[of(other)],
            mode=result.mode,
        ).outcome
    except KeyError:
        return "a failure that needs other attempts"


def _import_cpu(
    python: Path, kit: Path, home: Path, trainers: Sequence[str]
) -> tuple[float, float]:
    """Of importing the stack, and of importing torchrun."""
    environment = variables.for_cases(os.environ, home) | {"PYTHONPATH": str(kit)}
    stack = (
        "import pytest; from trl_compat.worker import preload as p; "
        f"p.preload([*p.modules_for({json.dumps(trainers)}), 'wandb'])"
    )
    once, torchrun = (
        measure.run([python, "-c", f"{code}; import os; os._exit(0)"], environment).cpu
        for code in (stack, "import torch.distributed.run")
    )
    return once, torchrun
