"""Hashes of a case and of the fixes that are on, by which a result is later known to be stale.

They are of the parsed code, so comments, docstrings and layout do not count.
"""

from __future__ import annotations

import ast
import functools
import threading
from collections.abc import Iterator, Mapping

from trl_compat.kit.cases import Case
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import digest
from trl_compat.runner.case_set import CaseSet
from trl_compat.worker import variants

_LENGTH = 8
#: The parts of a declaration that can change an outcome. A range or a summary cannot.
_DECLARED = ("trainer", "family", "needs", "threads", "fresh", "arguments", "control", "signature")
_SHARED = "trl_compat.fixes._shared"
#: On some releases of Python 3.11 and 3.12, `ast.parse` can fail if two threads are in it.
_PARSING = threading.Lock()


class SourceHashes:
    def __init__(self, case_set: CaseSet) -> None:
        self._case_set = case_set
        self._tree = functools.cache(self._parse)
        self._of_case = functools.cache(self._hash_case)
        self._of_fix = functools.cache(self._hash_fix)
        self._of_fixes: dict[object, str] = {}

    def of_case(self, id: str) -> str:
        """Its declaration, its function, and all else in its file that this leads to by name."""
        return self._of_case(id)

    def of_fixes(self, variant: str, packages: Mapping[str, str]) -> str:
        """The fixes that the variant turns on in this stack, with what they share, if any."""
        key = (variant, *packages.items())
        if key not in self._of_fixes:
            on = {
                id: self._of_fix(id)
                for id, fix in self._case_set.fixes.items()
                if variants.includes(variant, id, numerics=fix.numerics)
                and _ranges(fix.when).hold(packages)
            }
            self._of_fixes[key] = digest(on)[:_LENGTH] if on else ""
        return self._of_fixes[key]

    def _parse(self, file: str) -> ast.Module:
        with _PARSING:
            return ast.parse(self._case_set.source(file))

    def _hash_case(self, id: str) -> str:
        case: Case = self._case_set.cases[id]
        module, name = self._tree(self._case_set.file_of(case)), self._case_set.test_of[id].__name__
        code = _reached(module, name) or module.body
        declared = [_value(getattr(case, part)) for part in _DECLARED]
        return digest(declared, _code(code))[:_LENGTH]

    def _hash_fix(self, id: str) -> str:
        files = self._case_set.files_of_fix(id)
        for file in files:
            files += [one for one in _shared_by(self._tree(file)) if one not in files]
        return digest([_code(self._tree(file)) for file in files])


hashes_of = functools.lru_cache(maxsize=1)(SourceHashes)
_ranges = functools.cache(Ranges)


def _shared_by(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_SHARED):
            parts = [alias.name for alias in node.names] if node.module == _SHARED else [""]
            for part in parts:
                yield f"{node.module}.{part}".rstrip(".").replace(".", "/") + ".py"


def _reached(module: ast.Module, test: str) -> list[ast.AST]:
    """The test without its decorators, and the definitions that it leads to."""
    defined: dict[str, list[ast.AST]] = {}
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == test:
            defined[test] = [node.args, *_without_docstring(node.body)]
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined[node.name] = [node]
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            for name in _names(node, ast.Store):
                defined.setdefault(name, []).append(node)
    names = [test] if test in defined else []
    for name in names:
        used = (one for node in defined[name] for one in _names(node, ast.Load))
        names += [one for one in dict.fromkeys(used) if one in defined and one not in names]
    return [node for name in names for node in defined[name]]


def _names(node: ast.AST, use: type[ast.expr_context]) -> Iterator[str]:
    return (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use))


def _without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]


def _code(node: object) -> object:
    """As `ast.dump`, but the same on every Python, since it leaves out fields that are empty."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        parts = {
            name: _code(part) for name, part in ast.iter_fields(node) if part not in (None, [])
        }
        return [type(node).__name__, parts]
    return [_code(one) for one in _without_docstring(node)] if isinstance(node, list) else node


def _value(value: object) -> object:
    """As `repr`, but with no address and in a fixed order."""
    if isinstance(value, Mapping):
        return {str(key): _value(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, map(_value, value)))
    if isinstance(value, list | tuple):
        return list(map(_value, value))
    if callable(value) and hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "__dataclass_fields__"):
        return {name: _value(getattr(value, name)) for name in value.__dataclass_fields__}
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)
