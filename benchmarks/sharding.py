"""How long cases take under DeepSpeed and FSDP, against the same cases under DDP."""

from __future__ import annotations

import tempfile
from pathlib import Path

from benchmarks import measure
from trl_compat.model.modes import MODES, SHARDED
from trl_compat.results import file

STACK = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"
CASES = ("sft-trains", "sft-ranks", "dpo-trains", "dpo-ranks", "grpo-trains", "kto-trains")


def timings() -> None:
    with tempfile.TemporaryDirectory() as out:
        chosen = ("--stack", STACK, "--case", *CASES, "--mode", "ddp", *SHARDED)
        how = ("--variant", "stock", "--jobs", "2", "--fresh", "--out", out)
        measure.trl_compat("matrix", *chosen, *how)
        results = file.read(Path(out)).results
    if broken := [result for result in results if result.outcome != "pass"]:
        raise SystemExit(f"{broken[0].case} is {broken[0].outcome}: {broken[0].reason}")
    seconds = {(result.case, result.mode): result.seconds for result in results}
    totals = {mode: sum(seconds[case, mode] for case in CASES) for mode in ("ddp", *SHARDED)}
    for mode in SHARDED:
        worst = max(seconds[case, mode] / seconds[case, "ddp"] for case in CASES)
        found = f"{totals[mode] / totals['ddp']:.2f}x, at most {worst:.2f}x"
        measure.show(f"A case under {MODES[mode].label}, against DDP", found, "2x")
