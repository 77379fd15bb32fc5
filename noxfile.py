# /// script
# # What reading matrix.yaml takes. nox fetches these by itself if it lacks them.
# dependencies = [
#     "nox>=2025.2.9", "beautifulsoup4>=4.10", "msgspec>=0.18.5", "platformdirs>=3",
#     "ruamel.yaml>=0.17.21",
# ]
# ///
"""The front door for every chore. `nox -l` lists them."""

from __future__ import annotations

import signal
import subprocess
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT / "harness"))

from trl_compat.errors import BadInputError  # noqa: E402
from trl_compat.model.modes import SHARDED  # noqa: E402
from trl_compat.profiles.matrix_file import load_matrix  # noqa: E402
from trl_compat.releases.catalogue import Catalogue  # noqa: E402

nox.options.sessions = ["matrix"]
nox.options.reuse_venv = "yes"


@nox.session
def matrix(session: nox.Session) -> None:
    """Run cases on real stacks. What follows -- goes to `trl-compat matrix`."""
    _install(session, ".")
    _run(session, "trl_compat", "matrix", *session.posargs)


@nox.session
def gate(session: nox.Session) -> None:
    """Find what a change of pins breaks. What follows -- goes to `trl-compat gate`."""
    _install(session, ".")
    _run(session, "trl_compat", "gate", *session.posargs)


@nox.session
def gpu(session: nox.Session) -> None:
    """On CUDA: the founding reports, the core contracts, then QLoRA and the sharded modes."""
    _install(session, ".")
    on_cuda = ["matrix", "--device", "cuda", "--share-gpu", "--repeats", "0", *session.posargs]
    founding = ["sft-keep-columns", "dpo-wandb-pickle", "dpo-num-proc-hang", "online-dpo-eval"]
    sharded = ["sft-ranks", "sft-sharded-checkpoint", "dpo-sharded-reference", "grpo-trains"]
    parts = {
        "reports/gpu/founding": [
            "--profile",
            "reported",
            "--case",
            *founding,
            "ppo-ddp-model-card",
        ],
        "reports/gpu/contracts": ["--profile", "gpu"],
        "reports/gpu/qlora": ["--profile", "gpu", "--case", "sft-qlora", "dpo-qlora-reference"],
        "reports/gpu/sharded": ["--profile", "gpu", "--mode", *SHARDED, "--case", *sharded],
    }
    for out, selection in parts.items():
        # `merge` gives the verdict on all the parts.
        command = ["python", "-m", "trl_compat", *on_cuda, *selection, "--out", out]
        session.run(*command, success_codes=[0, 1, 3])
    _run(session, "trl_compat", "merge", *parts, "--out", "reports/gpu/results.json")


def _default_stacks() -> list[nox.param]:
    try:
        profile = load_matrix(
            ROOT / "matrix.yaml", case_ids=None, catalogue=Catalogue.load()
        ).profile()
    except BadInputError:
        return []  # `matrix` says what is wrong.
    return [nox.param(plan.id, id=",".join(plan.pins).replace("==", "-")) for plan in profile.plans]


@nox.session
@nox.parametrize("plan", _default_stacks())
def stack(session: nox.Session, plan: str) -> None:
    """Run one stack of the default profile."""
    _install(session, ".")
    command = ["matrix", "--only-stack", plan, "--out", f"reports/{plan}", *session.posargs]
    session.run("python", "-m", "trl_compat", *command)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. `-- -m "not stack"` leaves out those that install real stacks."""
    _install(session, ".[dev]")
    if session.posargs:
        session.run("pytest", *session.posargs)
        return
    session.run("pytest", "-n", "auto", "--dist", "loadfile")


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, strict mypy and import-linter."""
    _install(session, ".[dev]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def workflows(session: nox.Session) -> None:
    """Check action.yml and .github with actionlint, which must be on PATH, and zizmor."""
    session.install(
        "zizmor==1.33.1"
    )  # A new release brings new audits, and would fail old commits.
    session.run("actionlint", external=True)
    session.run("zizmor", "--offline", "--strict-collection", "action.yml", ".github")


@nox.session
def bench(session: nox.Session) -> None:
    """Time the runner against two baselines and its targets."""
    _install(session, ".")
    _run(session, "benchmarks", *session.posargs)


def _install(session: nox.Session, requirement: str) -> None:
    """Only when the dependencies have changed: a warm run needs no network."""
    wanted = f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    receipt = Path(session.bin).parent / "installed.txt"
    if not receipt.exists() or receipt.read_text() != wanted:
        session.install("-e", requirement)
        receipt.write_text(wanted)


def _run(session: nox.Session, *module: str) -> None:
    """Unlike `session.run`, keeps the exit code and lets an interrupted run save its results."""
    with subprocess.Popen([Path(session.bin, "python"), "-m", *module]) as process:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: process.send_signal(number))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    if process.returncode:
        raise SystemExit(process.returncode if process.returncode > 0 else 3)
