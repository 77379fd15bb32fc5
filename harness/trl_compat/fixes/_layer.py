"""Finds the fixes, decides which apply here, and puts them in place."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType

from trl_compat.fixes._fix import Fix, ShapeError, Status, Supply, Wrap
from trl_compat.fixes._imports import ImportWatcher
from trl_compat.ranges import Ranges, installed

_watcher = ImportWatcher()
_on: dict[str, Status] = {}
#: Several fixes may share a wrap. It is installed once.
_undo: dict[Wrap | Supply, Callable[[], None]] = {}


def bundled() -> dict[str, Fix]:
    """Every fix, by id: the `FIX` of each public module in this folder."""
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    found = (importlib.import_module(f"{__package__}.{n}").FIX for n in names if n[0] != "_")
    return {fix.id: fix for fix in found}


def apply(
    *,
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
    strict: bool = False,
    numerics: bool = False,
) -> list[Status]:
    """Turn on the fixes that the installed versions need, and say what became of each fix.

    Call it before or after importing trl, but before building a trainer. Calling it again is
    harmless. A fix whose target has an unexpected shape stands down with a warning, or raises
    `ShapeError` under `strict`.
    """
    fixes = bundled()
    only = [only] if isinstance(only, str) else only
    skip = [skip] if isinstance(skip, str) else skip
    unknown = sorted({*(only or ()), *skip} - set(fixes))
    if unknown:
        raise ValueError(f"No fix is called '{unknown[0]}'. The fixes are: {', '.join(fixes)}.")
    gates = [fix.when for fix in fixes.values()]
    gates += [wrap.when for fix in fixes.values() for wrap in fix.wraps]
    versions = installed({name for gate in gates for name in Ranges(gate).packages})
    statuses = []
    for fix in fixes.values():
        if fix.id in _on:
            statuses.append(_on[fix.id])
        elif fix.id in skip or (only is not None and fix.id not in only):
            statuses.append(Status(fix.id, False, "not selected"))
        elif not Ranges(fix.when).hold(versions):
            statuses.append(Status(fix.id, False, f"only for {fix.when}"))
        elif fix.numerics and not numerics:
            statuses.append(Status(fix.id, False, "changes what training computes"))
        else:
            statuses.append(_turn_on(fix, versions, strict))
    return statuses


def undo() -> None:
    """Take every fix out again. Trainers that were built meanwhile keep their collators."""
    _watcher.stop()
    _on.clear()
    while _undo:
        _undo.popitem()[1]()


def _turn_on(fix: Fix, versions: dict[str, str], strict: bool) -> Status:
    status = _on[fix.id] = Status(fix.id, True, f"the stack has {fix.when}")
    for wrap in fix.wraps:
        if not wrap.when or Ranges(wrap.when).hold(versions):
            _watcher.when_imported(wrap.module, functools.partial(_install, wrap, status, strict))
    return status


def _install(wrap: Wrap | Supply, status: Status, strict: bool, module: ModuleType) -> None:
    if wrap in _undo:
        return
    try:
        _undo[wrap] = wrap.install(module)
    except ShapeError as error:
        status.applied, status.reason = False, f"stood down: {error}"
        _on.pop(status.id, None)
        if strict:
            raise
        warnings.warn(f"trl-compat: the fix {status.id} {status.reason}", stacklevel=2)
