"""How long a gate for SFT and DPO takes, with warm downloads, beside the released one."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import measure, quiet
from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.results import file
from trl_compat.stacks.environment import environment
from trl_compat.stacks.uv import Uv
from trl_compat.worker import variables

RELEASED = "6dfb862"
#: The first step regresses, so that its time holds the trial of the fixes. The second is harmless.
STEPS = [f"trl==0.9.6 transformers=={v} torch==2.3.1" for v in ("4.39.3", "4.42.3", "4.42.4")]
#: Enough to download the stacks and to compile what a gate imports.
_WARM_UP = ("--case", "*-trains", "*-wandb", "--mode", "single")
_IMPORT = "from trl import DPOTrainer, SFTTrainer; import os, wandb; os._exit(0)"


def timings() -> None:
    first, second, third = STEPS
    with tempfile.TemporaryDirectory() as folder:
        out, released = Path(folder, "out"), _unpacked(Path(folder))
        for old, new in ((second, third), (first, second)):
            _gate(old, new, out, *_WARM_UP)
        importing = _import_seconds(out)
        _gate(first, second, out, *_WARM_UP, PYTHONPATH=released)

        before = _gate(first, second, out, "--fresh", "--json", out / "json", PYTHONPATH=released)
        _show(f"The gate of {RELEASED}", before)
        its_cases = {one["case"] for one in json.loads((out / "json").read_text())["comparisons"]}
        same = _gate(first, second, out, "--fresh", "--case", *its_cases)
        faster = f", {before.seconds / same.seconds:.2f}x"
        _show(f"Today's, on those {len(its_cases)} cases", same, faster, "2x")
        whole = _gate(first, second, out, "--fresh")
        _show("Today's default gate", whole, f", {before.seconds / whole.seconds:.2f}x", "1x")
        found = f"{whole.first_finding:.1f} s, {whole.first_finding / importing:.2f}x"
        measure.show(f"  its first finding, to one import of {importing:.1f} s", found, "2x")
        measure.show("  the host's memory", f"{whole.own_mb:.0f} MB", "300 MB")

        _show("With --fail-fast", _gate(first, second, out, "--fresh", "--fail-fast"))
        _forget(third)
        _show("The old stack run before", _gate(second, third, out))
        _show("Both run before", _gate(second, third, out))


def thorough() -> None:
    """A thorough run grows with the trainers' options, so it is timed on a recent trl."""
    old, new = quiet.newest_upgrade()
    with tempfile.TemporaryDirectory() as folder:
        _gate(old, new, Path(folder), *_WARM_UP)
        cost = _gate(old, new, Path(folder), "--thorough", "--fresh")
    _show(f"--thorough on {new.split()[0]}", cost, target="900 s")


def _gate(old: str, new: str, out: Path, *more: str | Path, **extra: str) -> measure.Cost:
    same = ("--python", "3.11", "--as-of", "pins", "--trainer", "sft", "dpo", "--out", out)
    return measure.trl_compat("gate", "--from", old, "--to", new, *same, *more, **extra)


def _show(name: str, cost: measure.Cost, more: str = "", target: str = "") -> None:
    measure.show(name, f"{cost.seconds:.1f} s, exit {cost.code}{more}", target)


def _unpacked(folder: Path) -> str:
    """The released code, for `PYTHONPATH`."""
    archive = subprocess.check_output(["git", "-C", paths.shipped("."), "archive", RELEASED])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return str(folder / "harness")


def _import_seconds(out: Path) -> float:
    """Of the new stack of the last gate, by itself on an idle machine. The median of three."""
    (stack,) = (i.stack for i in file.read(out).stacks.values() if i.plan.label == STEPS[1])
    assert stack is not None
    with environment(stack, Uv(Cache(paths.cache_root())), cpu_only=True) as python:
        command, own = [str(python), "-c", _IMPORT], variables.for_cases(os.environ, out)
        return sorted(measure.run(command, own).seconds for _ in range(3))[1]


def _forget(pins: str) -> None:
    """Remove what earlier runs have stored of a stack, so that it is run and not reused."""
    command = [sys.executable, "-m", "trl_compat", "matrix", "--stack", pins, "--python", "3.11"]
    plan_id = subprocess.check_output([*command, "--dry-run"], text=True).split()[0]
    for stored in Cache(paths.cache_root()).results.glob("*.jsonl"):
        if f'"stack":"{plan_id}"'.encode() in stored.read_bytes():
            stored.unlink()
