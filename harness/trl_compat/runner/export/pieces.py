"""A module as pieces that can be left out, and what each piece asks for."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trl_compat.kit import trainers
from trl_compat.runner.export.scopes import (
    DEFINITIONS,
    FUNCTIONS,
    Scope,
    bound_by,
    global_uses,
)
from trl_compat.runner.export.text import Text
from trl_compat.runner.export.trimming import trimmed

#: Classes of which only the members in use are carried. By custom an instance has the same name.
_BY_MEMBER = ("tiny", "ranks", "spy", "case")
#: A member of one of those classes, `("tiny", "lora")`, or a trainer, `(TRAINER, "dpo")`.
Tag = tuple[str, str]
TRAINER = "trainer"
_SPYING = ("spy", "")


@dataclass(frozen=True)
class Imported:
    #: With leading dots if it is relative.
    module: str
    #: Empty for `import module`.
    name: str = ""
    renamed: bool = False


@dataclass(eq=False)
class Piece:
    """A statement of a module, a member of a class, or a trainer's line in a table."""

    node: ast.AST
    start: int
    end: int
    #: For a part of another piece: it is carried if any of these is asked for.
    tags: set[Tag] = field(default_factory=set)
    parts: list[Piece] = field(default_factory=list)
    #: What stands in its place if it is left out.
    otherwise: str = ""
    uses: list[tuple[list[ast.Name | ast.Attribute], Scope]] = field(default_factory=list)
    asks: set[Tag] = field(default_factory=set)

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return bound_by([self.node])

    def innermost(self, position: int) -> Piece:
        around = (part for part in self.parts if part.start <= position < part.end)
        return next((part.innermost(position) for part in around), self)


class Module:
    def __init__(self, file: Path, source: str, of_the_kit: bool) -> None:
        self.file, self.of_the_kit = file, of_the_kit
        self.text = text = Text(trimmed(source, of_the_kit=of_the_kit))
        self.docstring = ast.get_docstring(text.tree) or ""
        self.imports: dict[str, list[Imported]] = {}
        self.pieces: list[Piece] = []
        self._loses_track = not of_the_kit and _loses_track_of_tiny(text.tree)
        for node in text.tree.body[bool(self.docstring) :]:
            if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
                self._import(node.body)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._import([node])
            elif not (isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)):
                self.pieces.append(self._piece(node))
        self.names = {name for piece in self.pieces for name in piece.names}

    def _import(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    imported = Imported("." * node.level + (node.module or ""), alias.name)
                else:
                    imported = Imported(alias.name, renamed=alias.asname is not None)
                (name,) = bound_by([alias])
                self.imports.setdefault(name, []).append(imported)

    def _piece(self, node: ast.stmt) -> Piece:
        text = self.text
        piece = Piece(node, text.before(node), text.after(node))
        owner = node.name.lower() if isinstance(node, ast.ClassDef) else ""
        if self.of_the_kit:
            piece.parts = list(self._members(node, owner) if owner else self._table_lines(node))
        for chain, scope in global_uses(node, Scope()):
            piece.innermost(text.start(chain[0])).uses.append((chain, scope))
        for inner in ast.walk(node):
            if asks := list(self._asked_by(inner, owner)):
                where = text.start(inner) if isinstance(inner, ast.expr) else piece.start
                piece.innermost(where).asks.update(asks)
        return piece

    def _members(self, node: ast.stmt, owner: str) -> Iterator[Piece]:
        for member in getattr(node, "body", ()) if owner in _BY_MEMBER else ():
            tags = {(owner, name) for name in bound_by([member]) if not name.startswith("__")}
            parts = list(self._spares(member)) if owner == "tiny" else []
            if tags:
                yield Piece(member, self.text.before(member), self.text.after(member), tags, parts)
            else:
                yield from parts

    def _spares(self, method: ast.stmt) -> Iterator[Piece]:
        """What `Tiny` prepares for others of its methods: attributes, and the spy on a model."""
        text = self.text
        for node in getattr(method, "body", [])[1:]:
            target = node.targets[0] if isinstance(node, ast.Assign) else None
            if isinstance(target, ast.Attribute) and _last_name(target.value) == "self":
                yield Piece(node, text.before(node), text.after(node), {("tiny", target.attr)})
        for node in ast.walk(method):
            if isinstance(node, ast.Call) and _last_name(node) == "Spy":
                yield Piece(node, text.start(node), text.end(node), {_SPYING}, otherwise="None")

    def _table_lines(self, node: ast.stmt) -> Iterator[Piece]:
        table = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
        if not isinstance(table, ast.Dict):
            return
        keys = [key for key in table.keys if isinstance(key, ast.Constant)]
        lines = {table.lineno, *(key.lineno for key in keys)}
        if len(lines) > len(table.keys) and all(key.value in trainers.NAMES for key in keys):
            for key, value in zip(keys, table.values, strict=True):
                tags = {(TRAINER, str(key.value))}
                yield Piece(value, self.text.before(key), self.text.after(value), tags)

    def _asked_by(self, node: ast.AST, owner: str) -> Iterator[Tag]:
        unknown = _BY_MEMBER if self._loses_track else () if self.of_the_kit else _BY_MEMBER[1:]
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            receiver = _last_name(node.value).lower().lstrip("_")
            if receiver == "spy":
                yield _SPYING
            receiver = owner if receiver == "self" else receiver
            for one in [receiver] if receiver in _BY_MEMBER else unknown:
                yield one, node.attr
        elif self.of_the_kit:
            return
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield TRAINER, node.value
            yield from ((one, node.value) for one in unknown if self._loses_track)
        elif isinstance(node, ast.For | ast.comprehension):
            group = {
                "NAMES": trainers.NAMES,
                "OFFLINE": trainers.OFFLINE,
                "ONLINE": trainers.ONLINE,
            }
            for part in ast.walk(node.iter):
                yield from ((TRAINER, name) for name in group.get(_last_name(part), ()))


#: A module is read once, though many scripts are written.
parsed = functools.lru_cache(maxsize=256)(Module)


def is_only_a_definition(piece: Piece) -> bool:
    """Otherwise it is there for its effect, and is carried though nothing names it."""
    plain = isinstance(piece.node, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign))
    return plain and bool(piece.names)


def _last_name(node: ast.AST) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _loses_track_of_tiny(tree: ast.Module) -> bool:
    """Whether the fixture may go by another name, so that any attribute could be one of its own."""
    parameters = {
        node.name: [parameter.arg for parameter in node.args.posonlyargs + node.args.args]
        for node in tree.body
        if isinstance(node, FUNCTIONS)
    }
    tracked: set[ast.AST] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            tracked.add(node.value)
        elif isinstance(node, ast.Call):
            if _last_name(node) == "Tiny":
                return True
            named = zip(parameters.get(_last_name(node), ()), node.args, strict=False)
            tracked.update(value for name, value in named if name == "tiny")
        elif isinstance(node, ast.Name) and node.id == "tiny" and node not in tracked:
            return True
    return False
