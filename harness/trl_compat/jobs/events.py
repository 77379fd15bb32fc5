"""Reads the events that a job's processes wrote into the record of its rehearsal."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from trl_compat.jobs.record import Crash, Rehearsal, Training
from trl_compat.jobs.secrets import hide, hide_in_pieces
from trl_compat.model import stacktrace
from trl_compat.model.evidence import Raised
from trl_compat.runner.user_process import read_events

Event = dict[str, Any]
_LIBRARY = re.compile(r"^<|/(site|dist)-packages/|/lib/python[\d.]+/|/bin/[^/.]+$|/trl_compat/")
_LAUNCHER_ERRORS = ("ChildFailedError", "CalledProcessError")


def read(file: Path) -> list[Event]:
    return sorted(read_events(file), key=lambda event: event["time"])


def add(found: Rehearsal, events: list[Event]) -> None:
    """All but the crash of the job itself, which depends on how it ended."""
    for event in events:
        if event["kind"] == "training":
            for row in event["rows"]:
                row["text"] = hide_in_pieces(row["text"])
            found.trainings.append(msgspec.convert(event, Training))
        elif event["kind"] == "resumed":
            found.resumed.setdefault(event["whose"], tuple(event["weights"]))
        elif event["kind"] == "not_tested" and event["what"] not in found.not_tested:
            found.not_tested.append(event["what"])
        elif event["kind"] == "uses":
            found.uses.setdefault(event["feature"], {}).update(event["how"])
        elif event["kind"] == "without":
            found.without[event["feature"]] = event["why"]
        elif event["kind"] == "needs":
            found.needs = sorted({*found.needs, *event["names"]})
        elif event["kind"] == "unable":
            found.unable = found.unable or hide(event["why"])
        elif event["kind"] == "crash" and event["ours"]:
            error, found.failed_itself = _crash(event, "").error, True
            found.unable = found.unable or f"The rehearsal's own code failed. {error}"
        elif event["kind"] == "crash" and event["step"]:
            found.crashes.setdefault(event["step"], _crash(event, ""))


def crash_of(events: list[Event], log: str, *, failed: bool) -> Crash | None:
    """The first exception that ended a process, or else a trainer's that the job caught.

    A caught one counts unless a training followed it, as when a job tries another argument's name.
    """
    trained = max((event["time"] for event in events if event["kind"] == "training"), default=0)
    crashes = [event for event in events if event["kind"] == "crash" and not event["step"]]
    crashes = [event for event in crashes if failed or event["time"] > trained]
    fatal = [e for e in crashes if e["fatal"] and e["chain"][-1]["type"] not in _LAUNCHER_ERRORS]
    caught = [event for event in crashes if not event["fatal"]]
    return next((_crash(event, log) for event in [*fatal, *caught[::-1]]), None)


def _crash(event: Event, log: str) -> Crash:
    links, own = event["chain"], ""
    for link in links[::-1]:
        for frame in link["frames"]:
            if not _LIBRARY.search(frame[0]):
                frame[0] = os.path.relpath(frame[0])
                own = f"{frame[0]}:{frame[1]}"
            frame[0] = re.sub(r"^/.*/(bin/[^/.]+)$", r"\1", frame[0])
    chain = tuple(
        Raised(link["type"], _public(link["message"]), stacktrace.shorten(link["frames"]))
        for link in links
    )
    # A lazy import wraps the error that matters in one that names only a module.
    shown = chain[-1] if chain[0].message.startswith("Failed to import") else chain[0]
    return Crash(" ".join(f"{shown.type}: {shown.message}".split())[:400], own, chain, log)


def _public(message: str) -> str:
    return hide(re.sub(r"/\S*/site-packages/", "", message))[:2000]
