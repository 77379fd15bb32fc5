"""Cuts one test out of a file of cases. What is kept keeps its comments and layout."""

from __future__ import annotations

import ast
import itertools

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def without_declarations(source: str) -> str:
    """The source without the decorators that declare its cases."""
    dropped: set[int] = set()
    for node in ast.walk(ast.parse(source)):
        for decorator in node.decorator_list if isinstance(node, _FUNCTIONS) else ():
            called = ast.unparse(decorator.func) if isinstance(decorator, ast.Call) else ""
            if called.rpartition(".")[2] in ("repro", "contract", "cases"):
                dropped.update(range(decorator.lineno - 1, decorator.end_lineno or 0))
    return "\n".join(line for i, line in enumerate(source.split("\n")) if i not in dropped)


def excerpt(source: str, test: str) -> tuple[str, str]:
    """The file's `__future__` imports, and then the test with the top-level code that it needs.

    Definitions and imports are kept if kept code names them. Other statements are always kept.
    """
    tree = ast.parse(source)
    if any(one.end_lineno == two.lineno for one, two in itertools.pairwise(tree.body)):
        return excerpt(ast.unparse(tree), test)  # Statements are cut by whole lines.
    used = _used_names(tree, test)
    lines, start = source.split("\n"), 0
    future, kept = [], []
    for node in tree.body:
        text, start = lines[start : node.end_lineno], node.end_lineno or 0
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            future.append(ast.unparse(node))
        elif isinstance(node, _IMPORTS):
            node.names = [one for one in node.names if _bound_name(one) in {*used, "*"}]
            kept += [ast.unparse(node)] if node.names else []
        elif _is_needed(node, used):
            kept += text
    return "\n".join(future), "\n".join(kept).strip()


def _used_names(tree: ast.Module, test: str) -> set[str]:
    used = {test}
    while True:
        needed = (node for node in tree.body if _is_needed(node, used))
        named = {n.id for node in needed for n in ast.walk(node) if isinstance(n, ast.Name)}
        if named <= used:
            return used
        used |= named


def _is_needed(node: ast.stmt, used: set[str]) -> bool:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return node.name in used
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(not isinstance(one, ast.Name) or one.id in used for one in targets)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_docstring


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
