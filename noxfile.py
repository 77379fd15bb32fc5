"""The front door for every chore. `nox -l` lists them."""

from __future__ import annotations

import subprocess
from pathlib import Path

import nox

ROOT = Path(__file__).parent

nox.options.sessions = ["matrix"]
nox.options.reuse_venv = "yes"


def trl_compat(session: nox.Session, *command: str) -> None:
    """Run a command of the checkout, and exit with its own code, which nox would turn into 1."""
    install(session, ".")
    code = subprocess.call([Path(session.bin, "python"), *command, *session.posargs])
    if code:
        raise SystemExit(code)


def install(session: nox.Session, requirement: str) -> None:
    """Install only when the dependencies change: a warm run should need no network."""
    wanted = (ROOT / "pyproject.toml").read_text() + requirement
    receipt = Path(session.bin).parent / "installed.txt"
    if not receipt.exists() or receipt.read_text() != wanted:
        session.install("-e", requirement)
        receipt.write_text(wanted)


@nox.session
def matrix(session: nox.Session) -> None:
    """Run cases on real stacks. Arguments after -- go to `trl-compat matrix`."""
    trl_compat(session, "-m", "trl_compat", "matrix")
