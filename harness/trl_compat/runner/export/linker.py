"""Joins the pieces that a case reaches, from any number of modules, into one flat module."""

from __future__ import annotations

import ast
import itertools
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trl_compat import paths
from trl_compat.errors import BadInputError
from trl_compat.runner.export.pieces import (
    Imported,
    Module,
    Piece,
    Tag,
    is_only_a_definition,
    parsed,
)
from trl_compat.runner.export.scopes import DEFINITIONS, Scope
from trl_compat.runner.export.text import Edit
from trl_compat.runner.export.trimming import CARRIED


@dataclass(frozen=True)
class Symbol:
    name: str
    #: The module that defines it, what the script must import, or None for a builtin.
    home: Module | Imported | None


@dataclass(frozen=True)
class _Use:
    symbol: Symbol
    node: ast.Name | ast.Attribute
    scope: Scope


class Linker:
    def __init__(self, asked: Iterable[Tag]) -> None:
        self._asked = set(asked)
        self._files: dict[Path, Module] = {}
        #: The pieces that are carried, parts included.
        self._uses: dict[Piece, list[_Use]] = {}
        self._module_of: dict[Piece, Module] = {}
        self._symbols: dict[Symbol, list[Scope]] = {}
        self._submodules: dict[Symbol, set[str]] = defaultdict(set)
        self._given: dict[tuple[Module, str], Symbol] = {}
        self.names: dict[Symbol, str] = {}

    def read(self, file: Path) -> Module:
        if file not in self._files:
            # A wheel has the bundled cases inside the package.
            of_cases = file.is_relative_to(paths.shipped("repros"))
            of_the_kit = file.is_relative_to(paths.PACKAGE) and not of_cases
            with tokenize.open(file) as source:
                self._files[file] = parsed(file, source.read(), of_the_kit)
        return self._files[file]

    def link(self, module: Module, test: str, entry: Module) -> None:
        """Gather all that a test and the `main` of `entry` need. `entry` calls the test by name."""
        self._given[entry, test] = Symbol(test, module)
        self._want(Symbol("main", entry))
        while parts := [
            (module, part)
            for piece, module in self._module_of.items()
            for part in piece.parts
            if part.tags & self._asked and part not in self._uses
        ]:
            for module, part in parts:
                self._carry(module, part)
        self._give_names()

    def _want(self, symbol: Symbol) -> None:
        if symbol in self._symbols:
            return
        self._symbols[symbol] = []
        if isinstance(module := symbol.home, Module):
            for piece in module.pieces:
                for_effect = not module.of_the_kit and not is_only_a_definition(piece)
                if symbol.name in piece.names or for_effect:
                    self._carry(module, piece)

    def _carry(self, module: Module, piece: Piece) -> None:
        if piece in self._uses:
            return
        self._uses[piece], self._module_of[piece] = [], module
        self._asked |= piece.asks
        for chain, scope in piece.uses:
            node, *attributes = chain
            assert isinstance(node, ast.Name)
            found = self._resolve(module, node.id)
            while isinstance(found, Module):
                if not attributes:
                    problem = f"A script cannot carry {ast.unparse(node)} as a module."
                    raise BadInputError(f"{problem} Use the names in it.", file=module.file)
                node = attributes.pop(0)
                found = self._member(found, getattr(node, "attr", ""))
            self._want(found)
            self._symbols[found].append(scope)
            self._uses[piece].append(_Use(found, node, scope))

    def _resolve(self, module: Module, name: str) -> Symbol | Module:
        if (module, name) in self._given:
            return self._given[module, name]
        if name in module.names:
            return Symbol(name, module)
        if name not in module.imports:
            starred = (self._find(module, one.module) for one in module.imports.get("*", ()))
            offering = (one for one in starred if one and name in {*one.names, *one.imports})
            return next((self._resolve(one, name) for one in offering), Symbol(name, None))
        imported = module.imports[name][-1]
        whole = imported.name or imported.renamed
        path = imported.module if whole else imported.module.partition(".")[0]
        if source := self._find(module, path):
            return self._member(source, imported.name) if imported.name else source
        symbol = Symbol(name, Imported(path, imported.name))
        self._submodules[symbol].update(one.module for one in module.imports[name] if not whole)
        return symbol

    def _member(self, module: Module, name: str) -> Symbol | Module:
        """A package may import its own submodule by the same name."""
        is_package = module.file.name == "__init__.py"
        below = self._at(module.file.parent / name) if is_package else None
        return below or self._resolve(module, name)

    def _find(self, importer: Module, dotted: str) -> Module | None:
        """The module's source if the script is to carry it."""
        level, parts = len(dotted) - len(dotted.lstrip(".")), dotted.lstrip(".").split(".")
        if level:
            return self._at(importer.file.parents[level - 1].joinpath(*parts))
        if parts[0] not in CARRIED:
            return None
        root = paths.PACKAGE if parts[0] == "trl_compat" else paths.shipped("repros")
        return self._at(root.joinpath(*parts[1:]))

    def _at(self, path: Path) -> Module | None:
        if path.name not in {entry.stem for entry in path.parent.iterdir()}:
            return None  # Asked so, since a file system may take `Tiny` for `tiny`.
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return self.read(file)
        return parsed(path / "__init__.py", "", False) if path.is_dir() else None

    def _give_names(self) -> None:
        """Each keeps its own, unless another has it or a local would hide it where it is used."""

        def claim(symbol: Symbol) -> int:
            home = symbol.home
            return 2 + home.of_the_kit if isinstance(home, Module) else int(home is not None)

        for symbol in sorted(self._symbols, key=claim):
            home = symbol.home
            origin = home.file.stem if isinstance(home, Module) else home.module if home else ""
            longer = re.sub(r"\W", "_", f"{origin}_{symbol.name.lstrip('_')}")
            self.names[symbol] = next(
                name
                for name in itertools.chain([symbol.name], (longer + "_" * n for n in range(99)))
                if name not in self.names.values()
                and not any(scope.hides(name) for scope in self._symbols[symbol])
            )

    def imports(self) -> list[str]:
        plain: set[str] = set()
        named: dict[str, list[str]] = defaultdict(list)
        for symbol, name in self.names.items():
            if isinstance(home := symbol.home, Imported):
                alias = "" if name == (home.name or home.module) else f" as {name}"
                if home.name:
                    named[home.module].append(home.name + alias)
                else:
                    dotted = {home.module} if alias else self._submodules[symbol] or {home.module}
                    plain.update(f"import {path}{alias}" for path in dotted)
        lines = (f"from {one} import {', '.join(sorted(named[one]))}" for one in sorted(named))
        return [*sorted(plain), *lines]

    def in_order(self, first: Module, last: Module) -> tuple[list[Piece], list[Piece]]:
        """The statements of `first` that can open the script, and then all the others.

        Each module comes after those that it takes anything from, unless they form a circle.
        """
        opening: list[Piece] = []
        for piece in self._statements(first):
            needed = (use.symbol for use in self._uses[piece] if use.scope.at_load)
            ready = {name for earlier in (*opening, piece) for name in earlier.names}
            calls = any(isinstance(part, ast.Call) for part in _at_load(piece.node))
            if all(
                not isinstance(one.home, Module)
                or (one.home is first and one.name in (piece.names if calls else ready))
                for one in needed
            ):
                opening.append(piece)
        rest: list[Piece] = []
        seen: set[Module] = set()

        def visit(module: Module) -> None:
            seen.add(module)
            mine = (piece for piece, owner in self._module_of.items() if owner is module)
            for use in [use for piece in mine for use in self._uses[piece]]:
                if isinstance(use.symbol.home, Module) and use.symbol.home not in seen:
                    visit(use.symbol.home)
            rest.extend(piece for piece in self._statements(module) if piece not in opening)

        visit(last)
        return opening, rest

    def _statements(self, module: Module) -> list[Piece]:
        return [piece for piece in module.pieces if piece in self._uses]

    def source(self, piece: Piece) -> str:
        text = self._module_of[piece].text
        return text.edited(self._edits(piece), piece.start, piece.end).strip("\n")

    def _edits(self, piece: Piece) -> Iterator[Edit]:
        module = self._module_of[piece]
        text = module.text
        for part in piece.parts:
            if part in self._uses:
                yield from self._edits(part)
            else:
                yield part.start, part.end, part.otherwise
        for use in self._uses[piece]:
            if (name := self.names[use.symbol]) != getattr(use.node, "id", None):
                start, end = text.start(use.node), text.end(use.node)
                if b"".join(text.bytes[start:end].split()) != ast.unparse(use.node).encode():
                    # Before Python 3.12, the parser misplaces what is inside a long f-string.
                    problem = f"Cannot export {ast.unparse(use.node)} where it stands."
                    raise BadInputError(f"{problem} Put it in a variable first.", file=module.file)
                yield start, end, name
        if isinstance(node := piece.node, DEFINITIONS) and not piece.tags:
            heading = re.compile(rb"(?:async\s+)?\w+\s+([^\s(:\[]+)").match(
                text.bytes, text.start(node)
            )
            assert heading is not None
            yield *heading.span(1), self.names.get(Symbol(node.name, module), node.name)


def _at_load(node: ast.AST) -> Iterator[ast.AST]:
    """All that is below a statement, but for the bodies of functions."""
    yield node
    body = node.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else []
    for child in ast.iter_child_nodes(node):
        if child not in body:
            yield from _at_load(child)
