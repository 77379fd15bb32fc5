"""Tells a job's own failure from an engine or a quantisation that a CPU cannot run."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from trl_compat.jobs.command import Job
from trl_compat.jobs.record import Crash, Rehearsal
from trl_compat.model.modes import DEEPSPEED, FSDP
from trl_compat.rehearsal.session import QUANTISATION

#: What libraries say when an option needs a GPU or a compiler.
_OF_A_CPU = re.compile(
    r"NVIDIA driver|No CUDA GPUs|not compiled with CUDA|[Nn]inja|op_builder|pin_memory"
    r"|ProcessGroupGloo.*support|Backend gloo does not|from the 'CPU' backend|non-CPU accelerator"
)
#: In an error, these point to that feature.
_WORDS = {DEEPSPEED: "deepspeed", FSDP: "fsdp", QUANTISATION: "bitsandbytes|bnb|quant|[48]bit"}
#: The mode of the control, if the job failed before its config was read.
_MODES = {DEEPSPEED: "zero2", FSDP: "fsdp"}


def what_cannot_run(found: Rehearsal, rehearse: Callable[..., Rehearsal]) -> dict[str, str]:
    """The feature to go without, if any, with the reason. `rehearse` runs a job on that stack."""
    # A limit that was reached, or a Hub that gave no answer, is no feature's doing.
    crashed = found.crashes and (not found.unable or _OF_A_CPU.search(found.unable))
    if not found.uses or not (crashed or found.failed_itself):
        return {}
    stack = ", ".join(
        f"{name} {found.packages[name]}"
        for name in ("transformers", "torch", "deepspeed", "bitsandbytes")
        if name in found.packages
    )
    resumes = any(step.startswith("resume") for step in found.crashes)
    for feature, how in _controls(found.uses):
        words = ("python", "-m", "trl_compat.rehearsal.control", json.dumps(how))
        control = rehearse(
            Job("a control", "control", words), sharded="mode" in how, resumes=resumes
        )
        if problem := next((one.error for one in control.crashes.values()), control.unable):
            beside = " with that engine" if len(how.keys() & {"mode", "bits"}) > 1 else ""
            lacks = f"A stack of {stack} cannot run it{beside} on a CPU"
            return {feature: f"{lacks}, even without trl. {problem}"}
    for crash in found.crashes.values():
        if _OF_A_CPU.search(_text(crash)):
            named = (name for name in found.uses if _points_to(crash, name))
            feature = next(named, next(iter(found.uses)))
            return {feature: f"As the job sets it up, it needs a GPU or a compiler. {crash.error}"}
    return {}


def _controls(uses: dict[str, dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each feature alone, the cheapest first, and then both together."""
    bits = uses.get(QUANTISATION)
    if bits:
        yield QUANTISATION, bits
    for engine in sorted(uses.keys() & _MODES.keys()):
        how = {"mode": _MODES[engine], **uses[engine]}
        yield engine, how
        if bits:
            yield QUANTISATION, how | bits


def missed_feature(found: Rehearsal) -> str:
    """Why there is no answer, if the job crashed for lack of what the rehearsal took from it."""
    crash = found.crashes.get("run")
    for feature, why in found.without.items():
        if crash and _points_to(crash, feature):
            return f"It does not run without {feature}. {why} Then: {crash.error}"
    return ""


def _points_to(crash: Crash, feature: str) -> bool:
    return bool(re.search(_WORDS[feature], _text(crash), re.IGNORECASE))


def _text(crash: Crash) -> str:
    """The error, and the library's frames that are nearest to it."""
    frames = crash.chain[-1].frames[-2:] if crash.chain else ()
    own = crash.where.partition(":")[0]
    return " ".join([crash.error, *(f for f in frames if not (own and f.startswith(own)))])
