"""How long a gate for SFT and DPO takes, with warm downloads."""

from __future__ import annotations

import secrets
import tempfile
from pathlib import Path

from benchmarks import measure, quiet

#: The first step regresses, so that its time holds the trial of the fixes. The second is harmless.
STEPS = [f"trl==0.9.6 transformers=={v} torch==2.3.1" for v in ("4.39.3", "4.42.3", "4.42.4")]
_UNSELECTED_CASE = """
from trl_compat.kit import contract

@contract("unselected", trainers=["kto"])
def test_unselected(tiny): ...
"""


def timings() -> None:
    first, second, third = STEPS
    with tempfile.TemporaryDirectory() as out:
        # Results are kept by the files beside the cases, so a new one hides all earlier results.
        repros = Path(out, "repros")
        repros.mkdir()
        (repros / "test_unselected.py").write_text(_UNSELECTED_CASE)
        (repros / "mark.py").write_text(f"# {secrets.token_hex()}\n")

        def gate(old: str, new: str, *more: str | Path) -> measure.Cost:
            same = ("--python", "3.11", "--as-of", "pins", "--trainer", "sft", "dpo", "--out", out)
            return measure.trl_compat("gate", "--from", old, "--to", new, *same, *more)

        for old, new in ((first, second), (second, third)):  # Downloads and bytecode.
            gate(old, new, "--case", "*-trains", "*-wandb", "--mode", "single")
        for name, old, new, target in (
            ("neither stack run before", first, second, "120 s"),
            ("the old stack run before", second, third, "60 s"),
            ("both run before", second, third, ""),
            ("identical stacks", third, third, "at once"),
        ):
            cost = gate(old, new, "--repros", repros)
            found = f"{cost.seconds:.1f} s, exit {cost.code}"
            measure.show(f"A gate for SFT and DPO, {name}", found, target)

        # A thorough run grows with the trainers' options, so it is timed on a recent trl.
        old, new = quiet.newest_upgrade()
        gate(old, new, "--case", "*-trains", "*-wandb", "--mode", "single")
        cost = gate(old, new, "--repros", repros, "--thorough")
        found = f"{cost.seconds:.1f} s, exit {cost.code}"
        name = f"--thorough on {new.split()[0]}, neither stack run before"
        measure.show(name, found, "900 s")
