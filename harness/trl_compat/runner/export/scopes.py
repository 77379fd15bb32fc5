"""Finds the places where Python source means one of its module's own names."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Scope:
    #: The names that the functions around a place bind, and the class directly around it.
    of_functions: frozenset[str] = frozenset()
    of_class: frozenset[str] = frozenset()
    #: Whether the place is evaluated as the module loads.
    at_load: bool = True

    def hides(self, name: str) -> bool:
        return name in self.of_functions or name in self.of_class


def global_uses(
    node: ast.AST, scope: Scope
) -> Iterator[tuple[list[ast.Name | ast.Attribute], Scope]]:
    """Each use of a global, as the nodes of `a`, `a.b` and `a.b.c`, with its scope."""
    chain: list[ast.Name | ast.Attribute] = []
    inner = node
    while isinstance(inner, ast.Attribute):
        chain.insert(0, inner)
        inner = inner.value
    if isinstance(inner, ast.Name):
        if not scope.hides(inner.id):
            yield [inner, *chain], scope
        return
    for child, its_scope in _children(inner, scope):
        yield from global_uses(child, its_scope)


def _inside(node: ast.AST, scope: Scope) -> Scope:
    """The scope of a node's body."""
    if isinstance(node, ast.ClassDef):
        return replace(scope, of_class=bound_by(node.body))
    if isinstance(node, (*FUNCTIONS, ast.Lambda)):
        body = node.body if isinstance(node.body, list) else [node.body]
        own = {part.arg for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)}
        return Scope(scope.of_functions | own | bound_by(body), at_load=False)
    if isinstance(node, _COMPREHENSIONS):
        own = set(bound_by([loop.target for loop in node.generators]))
        return Scope(scope.of_functions | own, at_load=scope.at_load)
    return scope


def _children(node: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
    within = _inside(node, scope)
    if isinstance(node, _COMPREHENSIONS):
        first = node.generators[0]
        yield first.iter, scope
        rest = [child for child in ast.iter_child_nodes(node) if child is not first]
        yield from ((child, within) for child in (first.target, *first.ifs, *rest))
        return
    for field, value in ast.iter_fields(node):
        chosen = within if field == "body" else scope
        if field in ("annotation", "returns"):
            chosen = replace(scope, at_load=False)  # A script postpones its annotations.
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield child, chosen


def bound_by(nodes: Collection[ast.AST]) -> frozenset[str]:
    """The names that these statements bind in their own scope."""
    bound: set[str] = set()
    outer: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global):
            outer.update(node.names)
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            bound.update(filter(None, [node.name]))
        if not isinstance(node, (*DEFINITIONS, ast.Lambda, *_COMPREHENSIONS)):
            pending += ast.iter_child_nodes(node)
    return frozenset(bound - outer)
