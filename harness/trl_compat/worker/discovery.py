"""Reads the declarations in a folder of cases, without pytest and without a stack."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from trl_compat.fixes import Fix
from trl_compat.kit.cases import Case, cases_of
from trl_compat.model.ranges import Ranges

#: In the copy that a stack gets, each of the user's folders is this prefix and a number.
OWN = "repros/own_"


class DeclarationError(Exception):
    def __init__(self, problem: str, file: Path, line: int | None) -> None:
        super().__init__(problem)
        self.file, self.line = file, line


def files(root: Path, onerror: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """The files below a folder, except hidden ones, bytecode and virtual environments.

    Links are followed, unless they lead to a folder that holds them. A folder that is reached a
    second time gives only its data, so that no case or fix is declared twice.
    """
    seen = set()
    for name, folders, names in os.walk(root, onerror=onerror, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        above = list(folder.parents)[: len(folder.relative_to(root).parts)]
        if "pyvenv.cfg" in names or any(one.resolve().is_relative_to(real) for one in above):
            folders.clear()
            continue
        folders[:] = sorted(one for one in folders if not one.startswith((".", "__pycache__")))
        for file in sorted(names):
            if not (file.startswith(".") or (real in seen and file.endswith(".py"))):
                yield folder / file
        seen.add(real)


def sources(root: Path) -> list[Path]:
    """The Python files among `files`."""
    return sorted(file for file in files(root) if file.suffix == ".py")


def fix_folders(root: Path) -> list[Path]:
    """The folders called `fixes` below a folder of cases."""
    holders = {file.parent for file in sources(root)} - {root}
    return sorted(folder for folder in holders if folder.name == "fixes")


def read_cases(root: Path, skipped: str = "") -> list[Callable[..., None]]:
    """Every test that declares cases, in `test_*.py` below `root`, outside the folder `skipped`."""
    tests = []
    declared: dict[str, Path] = {}
    for file in sources(root):
        if not file.name.startswith("test_") or file.parent.name == (skipped or None):
            continue
        for name, test in _run(file).items():
            for case in cases_of(test):
                line = test.__code__.co_firstlineno
                if not name.startswith("test"):
                    raise DeclarationError(
                        f"pytest will not find it. Call it test_{name}.", file, line
                    )
                if case.id in declared:
                    problem = f"'{case.id}' is declared in {declared[case.id]} too. Rename one."
                    raise DeclarationError(problem, file, line)
                declared[case.id] = file
            if cases_of(test):
                tests.append(test)
    return tests


def with_range(case: Case, fixes: Mapping[str, Fix]) -> Case:
    """The case, with the range of its fix if it is a repro that declares none."""
    if not case.strikes_from_fix:
        return case
    if case.id not in fixes:
        problem = f"'{case.id}' has no fix to take its range from. Give `strikes=`, or add the fix."
        raise DeclarationError(problem, case.file, None)
    return dataclasses.replace(case, strikes=Ranges(fixes[case.id].when), strikes_from_fix=False)


def _run(file: Path) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise DeclarationError(f"{error.msg}. Mend the syntax.", file, error.lineno) from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((frame.lineno for frame in frames if frame.filename == str(file)), None)
        cure = ". Import it inside the test." if isinstance(error, ImportError) else ""
        raise DeclarationError(f"{error}{cure}", file, line) from error
    return vars(module)
