"""The figures that need no baseline."""

from __future__ import annotations

import itertools
import statistics
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks import measure
from trl_compat import paths
from trl_compat.cli.arguments import parser
from trl_compat.cli.selection import options_from, works_from
from trl_compat.files.cache import Cache
from trl_compat.model.stack import digest
from trl_compat.profiles.matrix_file import load_matrix
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results import file
from trl_compat.results.record import Results
from trl_compat.runner import machine
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.stack_run import StackRun
from trl_compat.stacks import stored_locks
from trl_compat.stacks.environment import environment, to_install
from trl_compat.stacks.uv import Uv

_WINDOW_TIMES = """
version: 1
default: wide
profiles:
  wide:
    python: 3.11
    axes:
      trl: ">=0.7.7,<=0.12.2"
      transformers: {{range: ">=4.36,<4.47", pick: last-patch}}
      accelerate: [{accelerate}]
"""
_ACCELERATE = [f"0.{minor}.0" for minor in range(25, 35)]


def latency() -> None:
    with tempfile.TemporaryDirectory() as out:
        measure.trl_compat("matrix", "--out", out)  # Slow the first time.
        again = statistics.median(
            measure.trl_compat("matrix", "--out", out).seconds for _ in range(5)
        )
        results = file.read(Path(out))
    asking = statistics.median(measure.trl_compat("--help").seconds for _ in range(5))
    began = time.process_time()
    load_matrix(paths.shipped("matrix.yaml"), case_ids=None, catalogue=Catalogue.load())
    loading = time.process_time() - began

    cache = Cache(paths.cache_root())
    rebuilds = []
    for stack in filter(None, (info.stack for info in results.stacks.values())):
        cache.evict(to_install(stack, Uv(cache), cpu_only=True).id)
        began = time.monotonic()
        with environment(stack, Uv(cache), cpu_only=True) as python:
            rebuilds.append(time.monotonic() - began)
            assert any(python.parent.parent.glob("lib/*/site-packages/torch/__pycache__/*.pyc"))

    # The whole attempt, of which the time since progress stopped is a part.
    hangs = [
        r.seconds for r in results.results if r.outcome == "bug" and r.case == "map-torch-hang"
    ]
    measure.show("A new stack of packages seen before, with bytecode", _spread(rebuilds), "3 s")
    measure.show("A whole attempt that ends in a known hang", _spread(hangs), "3 s")
    measure.show("quick again, with nothing changed", f"{again:.2f} s", "2 s")
    measure.show("--help", f"{asking:.2f} s", "0.3 s")
    measure.show("Loading matrix.yaml and the catalogue", f"{loading:.2f} s", "1 s")
    pins = "trl==0.9.6 transformers==4.42.3"
    checking = statistics.median(measure.trl_compat("check", pins).seconds for _ in range(5))
    measure.show("check", f"{checking:.2f} s", "1 s")


def _spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.1f} s, at most {max(seconds):.1f} s"


def scale() -> None:
    """The host alone, on a throwaway cache filled with copies of the published results."""
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            matrix, root = Path(folder, "matrix.yaml"), Path(folder, "cache")
            matrix.write_text(_WINDOW_TIMES.format(accelerate=", ".join(_ACCELERATE[:times])))
            real = file.read(paths.shipped("reports/published/quick.json"))
            shipped = load_matrix(
                paths.shipped("matrix.yaml"), case_ids=None, catalogue=Catalogue.load()
            )
            sampled = {result.case for result in real.results}
            founding = [case for case in shipped.profile("window").cases if case in sampled]
            command = ["matrix", "--matrix", str(matrix), "--out", folder, "--case", *founding]
            count = _fill(Cache(root), command, real)
            cost = measure.trl_compat(*command, TRL_COMPAT_CACHE=str(root))
        found = f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB"
        measure.show(f"The host, {count} reused results", found, "300 MB" * (times == 1))


def _fill(cache: Cache, command: list[str], real: Results) -> int:
    arguments, case_set = parser().parse_args(command), CaseSet()
    options, hardware = options_from(arguments), machine.describe(machine.find_gpus())
    uv = options.uv(cache)
    samples = itertools.cycle(key for key, info in real.stacks.items() if info.stack)
    by_place = {(r.stack, r.case, r.mode, r.variant): r for r in real.results}
    count = 0
    for work, key in zip(works_from(arguments, case_set)[1], samples, strict=False):
        sample = real.stacks[key].stack
        assert sample is not None
        # The sample's own versions, so that its outcomes surprise no more than they did.
        packages = sample.packages | {"copy": f"0+{work.plan.id}"}
        stack = msgspec.structs.replace(sample, packages=packages)
        stored_locks.write(work.plan, uv, stack)
        stack_run = StackRun(work, options, case_set, hardware, lambda result: None)
        stack_run.open(stack, cache.results)
        for cell in stack_run.cells:
            result = by_place[key, cell.case.id, cell.mode, cell.variant]
            evidence = real.evidence.get(result.evidence)
            # A key of its own, since real evidence differs from stack to stack.
            own = digest(work.plan.id, result.evidence) if evidence else ""
            stack_run.record(cell, msgspec.structs.replace(result, evidence=own), evidence)
            count += 1
    return count
