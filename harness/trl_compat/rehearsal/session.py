"""What the processes of one rehearsal share: its folder, its request and its log of events."""

from __future__ import annotations

import functools
import json
import os
import time
from pathlib import Path
from typing import Any

from trl_compat.model.modes import DEEPSPEED

#: Names the rehearsal's folder.
VARIABLE = "TRL_COMPAT_REHEARSAL"
REQUEST, EVENTS, WRITTEN = "request.json", "events.jsonl", "written"
#: Begins what is said when data was longer than a rehearsal loads.
CUT = "Rows after the first"
#: For `not_tested`: what several parts of a job can each turn on.
NO_PUSH = "Pushing to the Hub. Nothing was sent."
NO_TRACKERS = "Trackers such as wandb. Nothing was reported to them."
#: A *feature* is this or an engine. Some need a package, and engines need a launcher.
QUANTISATION, LAUNCHER = "quantisation", "a launcher"
PACKAGES = {DEEPSPEED: "deepspeed", QUANTISATION: "bitsandbytes"}
#: A job that asks for several processes gets so many.
RANKS = 2


@functools.cache
def folder() -> Path:
    return Path(os.environ[VARIABLE])


@functools.cache
def request() -> dict[str, Any]:
    """`variant` and `fixes` choose the fixes. `resume` names checkpoints, by whose they are.

    `mode` is the sharded mode that the user chose, `without` gives the reason for each feature
    that is turned off, and `can_add` names what the host would supply to a job that needs it.
    """
    found: dict[str, Any] = json.loads((folder() / REQUEST).read_bytes())
    return found


def emit(kind: str, **fields: Any) -> None:
    """Each event is one write, so that those of several processes do not mix."""
    line = json.dumps({"kind": kind, "time": time.time(), **fields}, default=repr)
    with (folder() / EVENTS).open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


@functools.cache
def not_tested(what: str) -> None:
    """Say that part of the job was replaced by a stand-in, or left out."""
    emit("not_tested", what=what)


class CannotRehearseError(Exception):
    """The rehearsal cannot go on, and that is no fault of the job's or the stack's."""
