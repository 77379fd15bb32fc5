"""One stack's results in a run: which are wanted, which can be reused, and which have come in."""

from __future__ import annotations

import importlib.util
import os
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from trl_compat import paths
from trl_compat.index.configuration import scrub
from trl_compat.kit.cases import Case
from trl_compat.model.modes import Mode
from trl_compat.model.outcomes import Outcome
from trl_compat.model.stack import CORE, Stack, digest
from trl_compat.pins.public_plan import public_plan
from trl_compat.results.record import Device, Evidence, Machine, Result, StackInfo
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.result_store import Entry, ResultStore
from trl_compat.runner.source_hashes import hashes_of
from trl_compat.runner.work import Options, Work
from trl_compat.worker.conclusion import Conclusion


@dataclass(frozen=True)
class Cell:
    """One case, mode and variant to run."""

    case: Case
    mode: Mode
    variant: str


class StackRun:
    def __init__(
        self,
        work: Work,
        options: Options,
        case_set: CaseSet,
        machine: Machine,
        finished: Callable[[Result], None],
    ) -> None:
        self.work = work
        self.info = StackInfo(public_plan(work.plan))
        self.cells = [
            Cell(case, mode, variant)
            for mode in options.modes
            for case in work.cases
            if mode in case.modes
            for variant in work.variants_of(case, mode, options.variants)
        ]
        self.results: dict[Cell, Result] = {}
        self.evidence: dict[str, Evidence] = {}
        #: Folders of this machine, and the placeholder for each in the evidence.
        self.places: dict[Path, str] = {home: "~"} if (home := paths.home()) else {}
        #: Asked before a cell runs, and may wait to answer if told so. An unwanted one is dropped.
        self.wants: Callable[[Cell, bool], bool] = lambda cell, wait: True
        #: Told of each result.
        self.watcher: Callable[[Cell], None] = lambda cell: None
        #: The stack whose results `wants` waits for.
        self.after: StackRun | None = None
        self.done = threading.Event()
        self._dropped: set[Cell] = set()
        self._id = self.info.plan.id
        self._options, self._case_set, self._machine = options, case_set, machine
        self._finished = finished
        self._store: ResultStore | None = None

    def left(self, mode: Mode | None = None) -> list[Cell]:
        return [cell for cell in self.cells if self._is_open(cell) and mode in (None, cell.mode)]

    def still_wants(self, cell: Cell, *, wait: bool) -> bool:
        if not self.wants(cell, wait):
            self._dropped.add(cell)
        return cell not in self._dropped

    def _is_open(self, cell: Cell) -> bool:
        return cell not in self.results and cell not in self._dropped

    def device(self, mode: Mode) -> Device:
        torch = self.info.packages.get("torch", "")
        return self._options.device_for(mode, len(self._machine.gpus), torch)

    def open(self, stack: Stack, folder: Path) -> None:
        """Set the resolved stack, and reuse each stored result whose inputs are unchanged."""
        options, case_set, machine = self._options, self._case_set, self._machine
        self.info = StackInfo(self.info.plan, stack)
        edits = _state_of_sources() if self.work.present else ""
        hardware = (machine.system, machine.cpu, sorted(set(machine.gpus)))
        name = digest(stack.id, edits, case_set.kit_id, hardware, options.isolate)
        # Which bug is blamed for a failure depends on the fixes, even on stock.
        context = digest(
            case_set.known_id, case_set.fixes_id, repr(options.limits), options.repeats
        )
        self._store = ResultStore(folder / f"{name}.jsonl", context)
        for cell in [] if options.fresh else self.left():
            if entry := self._store.find(self._key(cell)):
                reused = msgspec.structs.replace(entry.result, stack=self._id, reused=True)
                self._enter(cell, reused, entry.evidence)

    def close(self) -> None:
        self._store = None

    def draft(self, cell: Cell, found: Conclusion) -> tuple[Result, Evidence | None]:
        attempt, evidence = found.attempt, None
        if attempt.ranks:
            evidence = self._anonymous(Evidence(attempt.first_rank, attempt.ranks))
        result = msgspec.structs.replace(
            self._bare(cell, found.outcome, found.reason),
            seconds=round(attempt.seconds, 2),
            blocked_by=found.blocked_by,
            evidence=digest(msgspec.to_builtins(evidence)) if evidence else "",
            fingerprint=attempt.fingerprint,
            **self._hashes(cell),
        )
        return result, evidence

    def record(self, cell: Cell, result: Result, evidence: Evidence | None) -> None:
        assert self._store is not None, "a result needs a stack"
        self._store.keep(Entry(self._key(cell), self._store.context, result, evidence))
        self._enter(cell, result, evidence)

    def fill(self, cells: list[Cell], outcome: Outcome, reason: str) -> None:
        """Give one outcome to those of the cells that have none."""
        reason = self._hide(reason)
        for cell in cells:
            if self._is_open(cell):
                self._enter(cell, msgspec.structs.replace(self._bare(cell, outcome), reason=reason))

    def _hashes(self, cell: Cell) -> dict[str, str]:
        if cell.case.id not in self._case_set.cases:  # One of the team's own tests.
            return {}
        hashes = hashes_of(self._case_set)
        return {
            "case_hash": hashes.of_case(cell.case.id),
            "fixes_hash": hashes.of_fixes(cell.variant, self.info.packages),
        }

    def _bare(self, cell: Cell, outcome: Outcome, reason: str = "") -> Result:
        return Result(
            stack=self._id,
            case=cell.case.id,
            mode=cell.mode,
            device=self.device(cell.mode),
            variant=cell.variant,
            outcome=outcome,
            ranks=self._options.ranks_in(cell.mode),
            reason=reason and self._hide(reason),
        )

    def _enter(self, cell: Cell, result: Result, evidence: Evidence | None = None) -> None:
        if evidence:
            self.evidence[result.evidence] = evidence
        self.results[cell] = result
        self._finished(result)
        self.watcher(cell)

    def _key(self, cell: Cell) -> str:
        case_set = self._case_set
        where = (cell.mode, self._options.ranks_in(cell.mode), self.device(cell.mode))
        fixes = "" if cell.variant == "stock" else case_set.fixes_id
        gpus = self._options.gpus_needed(cell.mode, len(self._machine.gpus))
        return digest(cell.case.id, case_set.id_of(cell.case), where, gpus, cell.variant, fixes)

    def _hide(self, text: str) -> str:
        return scrub(_with_placeholders(text, self.places))

    def _anonymous(self, evidence: Evidence) -> Evidence:
        """Results get published, so they name no folder of this machine and hold no secret."""

        def walk(value: object) -> object:
            if isinstance(value, dict):
                return {key: walk(inner) for key, inner in value.items()}
            if isinstance(value, list | tuple):
                return [walk(inner) for inner in value]
            return self._hide(value) if isinstance(value, str) and value else value

        return msgspec.convert(walk(msgspec.to_builtins(evidence)), Evidence)


def _with_placeholders(text: str, places: Mapping[Path, str]) -> str:
    for place in sorted(places, key=lambda folder: -len(str(folder))):
        if place != place.parent:
            text = re.sub(rf"(?<![\w/]){re.escape(str(place))}(?![\w-])", places[place], text)
    return text


def _state_of_sources() -> str:
    """For `--here`: a hash of the installed files' sizes and times, since people edit them."""
    state = []
    for name in CORE:
        spec = importlib.util.find_spec(name)
        for root in (spec and spec.submodule_search_locations) or ():
            for folder, _, files in os.walk(root):
                stats = [Path(folder, file).stat() for file in files if file.endswith(".py")]
                state += [(folder, stat.st_size, stat.st_mtime_ns) for stat in stats]
    return digest(sorted(state), os.environ.get("PYTHONPATH", ""))
