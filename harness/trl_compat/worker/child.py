"""Runs one attempt at a case in this process, and reports to the supervisor."""

from __future__ import annotations

import contextlib
import dataclasses
import faulthandler
import json
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from trl_compat.kit import engines
from trl_compat.kit.cases import Case
from trl_compat.kit.invariants import InvariantError
from trl_compat.kit.needs import CannotRunError, UnsupportedError
from trl_compat.kit.options.failures import FAILING_SETS
from trl_compat.kit.ranks import FRAMES_APART, apart, share_the_only_gpu
from trl_compat.kit.tiny import Tiny
from trl_compat.model import stacktrace
from trl_compat.model.evidence import Raised
from trl_compat.worker import torchrun, variants
from trl_compat.worker.request import Request

#: One rank's report of its attempt, which `supervisor` reads.
Report = dict[str, Any]


def execute(
    case: Case, test: Callable[..., None], fixtures: Mapping[str, Any], request: Request
) -> Report:
    """Call the test function. Its failure is raised."""
    statuses = variants.turn_on(request.variant, request.fixes)
    lacking = case.unmet_need()
    if lacking:
        return {"status": "skipped", "summary": lacking}
    if request.device == "cuda" and not request.cuda_works and (problem := apart(_without_cuda)):
        return {"status": "unable", "summary": problem}
    tiny = fixtures.get("tiny") or Tiny(case)
    tiny.start(request.folder, request.device, statuses)
    try:
        test(**{**fixtures, **case.arguments, **((case.control or {}) if request.control else {})})
    except CannotRunError as error:
        return {"status": "unable", "summary": str(error)}
    except UnsupportedError as error:
        return {"status": "skipped", "summary": str(error)}
    tiny.finish()
    untried = {"summary": f"Not tried: {'; '.join(tiny.untried)}."} if tiny.untried else {}
    return {"status": "passed", **untried, "fingerprint": tiny.fingerprint()}


def _without_cuda() -> str:
    import torch

    try:
        torch.ones(1, device="cuda").add_(1).item()
    except (AssertionError, RuntimeError) as error:  # A CPU build, an old driver, a full GPU.
        return f"torch {torch.__version__} cannot use this GPU: {error}".splitlines()[0]
    return ""


def describe(error: BaseException) -> Report:
    chain: list[Raised] = []
    link: BaseException | None = error
    while link is not None and len(chain) < 6:
        frames = stacktrace.frames_of(link) + vars(link).get(FRAMES_APART, [])
        message = str(link).strip()[:1000]
        chain.append(Raised(type(link).__name__, message, stacktrace.shorten(frames)))
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    broken = [error.violation] if isinstance(error, InvariantError) else []
    broken += vars(error).get(FAILING_SETS, [])
    return {
        "status": "raised",
        "chain": [dataclasses.asdict(raised) for raised in chain],
        "violations": [dataclasses.asdict(violation) for violation in broken],
    }


def tell(pipe: int, message: Mapping[str, Any]) -> None:
    # The first newline ends whatever a process that died was in the middle of writing.
    unsent = f"\n{json.dumps(message)}\n".encode()
    with contextlib.suppress(BrokenPipeError):
        while unsent:
            unsent = unsent[os.write(pipe, unsent) :]


def become(request: Request, log: int, report: int, work: Callable[[], Report]) -> NoReturn:
    """Turn a freshly forked process into one rank of an attempt."""
    try:
        os.setsid()
        me = os.getpid()
        tell(report, {"pid": me})
        _set_up_process(request, log)
        try:
            outcome = work()
        except BaseException as error:
            outcome = describe(error)
        if os.getpid() == me:  # Not a process that the case forked and let run on.
            tell(report, outcome)
            # The supervisor ends this process with all that it started. A rank that failed leaves
            # by itself, so that peers which wait for it get an error, but not before they have
            # read what it sent.
            time.sleep(0.2 if outcome["status"] == "raised" else 60)
    finally:
        os._exit(1)


def enter(request: Request) -> None:
    """Give this rank its mode and GPU, and keep the files that a case writes in its folder."""
    engines.choose(request.mode)
    if request.device == "cuda":
        share_the_only_gpu()
    private = Path(request.folder, f"rank-{os.environ.get('RANK', '0')}")
    private.mkdir(parents=True, exist_ok=True)
    os.chdir(private)
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["WANDB_DIR"] = str(private)


def refuse_the_network() -> None:
    """Refuse to resolve remote hosts, so that outcomes do not depend on having a network."""
    look_up = socket.getaddrinfo

    def on_this_machine(host: Any, *args: Any, **kwargs: Any) -> Any:
        if host not in (None, "localhost", "127.0.0.1", "::1", socket.gethostname()):
            raise socket.gaierror(
                socket.EAI_NONAME, f"A case uses no network, and asked for {host}"
            )
        return look_up(host, *args, **kwargs)

    socket.getaddrinfo = on_this_machine


def _set_up_process(request: Request, log: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    faulthandler.enable(2, all_threads=False)
    if request.rank is not None:
        torchrun.become_rank(request.rank, request.ranks)
    enter(request)
    refuse_the_network()
    stacktrace.answer_requests(Path(request.folder))
    with contextlib.suppress(OSError):  # If memory runs out, the system ends this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
