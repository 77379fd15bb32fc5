"""Decides whether a job gets the DeepSpeed, FSDP or quantisation that it asks for."""

from __future__ import annotations

import os
import sys
from typing import Any

from trl_compat.model.ranges import installed
from trl_compat.rehearsal import session


def granted(feature: str, *, needs_launcher: bool = False) -> bool:
    """If the host can supply what is missing, this process ends, and the job is started again."""
    request, package = session.request(), session.PACKAGES.get(feature)
    lacking = {}
    if package and not installed([package]):
        lacking[package] = f"{package} is not installed here."
    if needs_launcher and "LOCAL_RANK" not in os.environ:
        lacking[session.LAUNCHER] = "It needs a launcher, such as torchrun."
    why = request["without"].get(feature)
    why = why or next((lacking[name] for name in lacking if name not in request["can_add"]), "")
    if why:
        session.emit("without", feature=feature, why=why)
        return False
    if lacking:
        session.emit("needs", names=list(lacking))
        sys.stdout.flush()
        os._exit(1)  # The job could catch an exception.
    return True


def note_use(feature: str, **how: Any) -> None:
    """If the job then fails, the host runs a control with the same `how`."""
    session.emit("uses", feature=feature, how=how)
