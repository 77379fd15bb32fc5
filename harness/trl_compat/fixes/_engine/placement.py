"""Installs each wrap of a fix when its module is imported. If one fails, the fix stands down."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from trl_compat.fixes._engine import notices, patches, strategy
from trl_compat.fixes._engine.fix import ShapeError, Supply, Wrap
from trl_compat.fixes._engine.folders import Entry
from trl_compat.fixes._engine.imports import ImportWatcher
from trl_compat.fixes._engine.status import Status
from trl_compat.model.ranges import Ranges

watcher = ImportWatcher()
#: The fixes that stand down under DeepSpeed, FSDP and the like.
#: Each has the set of strict ids, and the strategies under which it stays on.
_ddp_at_most: dict[str, tuple[Status, set[str], tuple[str, ...]]] = {}


def wraps_for(entry: Entry, status: Status, versions: dict[str, str]) -> list[Wrap | Supply]:
    """The wraps that this stack needs. If it needs none, the status says why."""
    if error := entry.error:
        status.applied = False
        raise ShapeError(f"loading it raised {type(error).__name__}: {error}") from error
    wraps = [one for one in entry.fix.wraps if not one.when or Ranges(one.when).hold(versions)]
    modules = list(dict.fromkeys(wrap.module for wrap in wraps))
    if any(map(patches.exists, modules)):
        return wraps
    status.applied = False
    if not modules:
        status.reason = "these versions have nothing that it patches"
    elif all(_is_optional(module, entry) for module in modules):
        status.reason = f"this stack has no {modules[0]}"
    else:
        raise ShapeError(f"{modules[0]} is missing")
    return []


def _is_optional(module: str, entry: Entry) -> bool:
    """Trainers come and go between releases, and a stack need not have every library."""
    if entry.is_own:  # A missing module is more likely a typo there.
        return False
    return module.endswith("_trainer") or not patches.exists(module.partition(".")[0])


def place(entry: Entry, status: Status, versions: dict[str, str], strict: set[str]) -> None:
    """`strict` holds the ids of the fixes that raise, and may grow before a target is imported."""
    try:
        wraps = wraps_for(entry, status, versions)
    except ShapeError as error:
        _stand_down(status, error, strict)
        return
    if wraps and (entry.fix.ddp_at_most or (entry.fix.numerics and not entry.is_own)):
        _ddp_at_most[status.id] = (status, strict, entry.fix.measured_under)
    for wrap in wraps:
        watcher.when_imported(wrap.module, functools.partial(_install, wrap, status, strict, []))


def _install(
    wrap: Wrap | Supply,
    status: Status,
    strict: set[str],
    failures: list[ShapeError],
    module: ModuleType,
) -> None:
    if failures and status.id in strict:  # An import that is tried again must fail again.
        raise failures[0]
    if status.applied:
        try:
            guard = _check_strategy if status.id in _ddp_at_most else None
            patches.install(status.id, wrap, module, guard)
        except ShapeError as error:
            failures.append(error)
            _stand_down(status, error, strict)


def _stand_down(status: Status, error: ShapeError, strict: set[str]) -> None:
    status.applied, status.reason = False, f"stood down: {error}"
    patches.remove(status.id)
    if status.id in strict:
        raise ShapeError(f"trl-compat: the fix {status.id} {status.reason}") from error
    notices.warn_of_standing_down(status.id, status.reason)


def _check_strategy(arguments: Sequence[Any]) -> None:
    """At the first call that shows an unmeasured strategy, all such fixes stand down together."""
    found = _ddp_at_most and strategy.unmeasured(arguments)
    if not found:
        return
    unmeasured = {id: one for id, one in _ddp_at_most.items() if found not in one[2]}
    ids = sorted(id for id, (status, _, _) in unmeasured.items() if status.applied)
    must_raise = any(id in strict for id, (_, strict, _) in unmeasured.items())
    for id in ids:
        status = unmeasured[id][0]
        status.applied, status.reason = False, f"stood down: it was never measured under {found}"
        patches.remove(id)
    for id in unmeasured:
        del _ddp_at_most[id]
    if ids and must_raise:
        raise ShapeError(notices.strategy_message(ids, found))
    if ids:
        notices.warn_of_a_strategy(ids, found)


def remove(ids: list[str]) -> None:
    watcher.stop()
    _ddp_at_most.clear()
    for id in ids:
        patches.remove(id)
