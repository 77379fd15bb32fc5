"""The cases that a run can choose from, and the copy of them that goes into stacks."""

from __future__ import annotations

import fnmatch
import hashlib
import importlib.util
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from trl_compat import __version__, fixes, paths
from trl_compat.errors import BadInputError, nearest
from trl_compat.kit.cases import Case, cases_of
from trl_compat.model import trainers
from trl_compat.model.modes import MODES, SHARDED
from trl_compat.model.stack import digest
from trl_compat.results.record import CaseInfo
from trl_compat.worker.discovery import (
    OWN,
    DeclarationError,
    files,
    fix_folders,
    read_cases,
    with_range,
)

_INSIDE_STACKS = (
    "__init__.py",
    "ranges.py",
    "model/*.py",
    "kit/**/*.py",
    "worker/*.py",
    "fixes/**/*.py",
)
_MOST_FILES = 20_000
#: Bytes of data files that are copied for the stacks. The rest are linked to.
_MOST_COPIED = 50 * 10**6
_DECLARATION = re.compile(rb"^from trl_compat.*?^@(repro|contract)\(", re.MULTILINE | re.DOTALL)


class CaseSet:
    """The bundled cases and fixes, and those in the user's own folders."""

    def __init__(self, own: Sequence[Path] = (), *, contracts: bool = True) -> None:
        """Without the bundled contracts it loads much sooner, and serves to look up bugs."""
        self.cases: dict[str, Case] = {}
        #: For each case, its function and the folder of cases that it was found in.
        self.test_of: dict[str, Callable[..., None]] = {}
        self.folder_of: dict[str, Path] = {}
        self.fixes = dict(fixes.bundled())
        #: Where the user's own fixes are.
        self.fix_folders: list[Path] = []
        #: The ids of the cases in each of the user's own folders.
        self.own: dict[Path, list[str]] = {}
        #: The `test_*.py` files there that declare no case, and so are not run.
        self.plain_tests: list[Path] = []
        #: Read once, so that an edit during a run cannot change what a result was keyed by.
        self._files = {
            f"trl_compat/{file.relative_to(paths.PACKAGE).as_posix()}": file.read_bytes()
            for pattern in _INSIDE_STACKS
            for file in paths.PACKAGE.glob(pattern)
        }
        self._files.update(_library("allpairspy"))
        self._file_of: dict[str, str] = {}
        self._data: set[str] = set()
        self._linked: dict[str, Path] = {}
        self._room = _MOST_COPIED
        self._of_fixes = {name for name in self._files if name.startswith("trl_compat/fixes/")}
        self._add(paths.shipped("repros"), "repros", "" if contracts else "contracts")
        for number, folder in enumerate(own):
            self.own[folder] = self._add(folder, f"{OWN}{number}")
        fixing = [folder for folder in self.fix_folders if self._add_fixes(folder)]
        for folder, ids in self.own.items():
            if not ids and not any(one.is_relative_to(folder) for one in fixing):
                raise BadInputError(
                    "No case is declared here. Give a folder of test_*.py files that use @repro, "
                    "or give ordinary tests to the gate's --tests.",
                    file=folder,
                )
        try:
            self.cases = {id: with_range(case, self.fixes) for id, case in self.cases.items()}
        except DeclarationError as error:
            raise BadInputError(str(error), file=error.file) from None
        self._hashes = {
            name: hashlib.sha256(content).hexdigest() for name, content in self._files.items()
        }
        # Only the user's own cases read the user's data, and `id_of` covers it for them.
        apart = {*self._file_of.values(), *self._of_fixes}
        apart |= {name for name in self._data if name.startswith(OWN)}
        self.fixes_id = self._digest(self._of_fixes.__contains__)
        #: A hash of what every case depends on: the kit, and helper files beside the cases.
        self.kit_id = self._digest(lambda name: name not in apart)
        self.known = [case for case in self.cases.values() if case.signature]
        #: A hash of the known bugs, any of which may explain another case's failure.
        self.known_id = digest([self.id_of(case) for case in self.known])

    def _add(self, folder: Path, inside: str, skipped: str = "") -> list[str]:
        held = _files_in(folder)
        try:
            tests = read_cases(folder, skipped)
            found = {case: test for test in tests for case in cases_of(test)}
        except DeclarationError as error:
            raise BadInputError(str(error), file=error.file, line=error.line) from None
        with_fixes = fix_folders(folder)
        self.fix_folders += with_fixes
        relative = {file: os.path.relpath(file, folder) for file in {case.file for case in found}}
        declaring = set(relative.values())
        for file in held:
            name = f"{inside}/{file.relative_to(folder).as_posix()}"
            self._read(file, name)
            if file.suffix == ".py" and os.path.relpath(file, folder) not in declaring:
                self._note_unused(file, name)
            if any(map(file.is_relative_to, with_fixes)):
                self._of_fixes.add(name)
        for case, test in found.items():
            if case.id in self.cases:
                problem = f"'{case.id}' is declared in {self.cases[case.id].file} too. Rename it."
                raise BadInputError(problem, file=case.file)
            self.cases[case.id] = case
            self.test_of[case.id], self.folder_of[case.id] = test, folder
            self._file_of[case.id] = f"{inside}/{relative[case.file]}"
        return [case.id for case in found]

    def _read(self, file: Path, name: str) -> None:
        try:
            status = file.stat()
            if file.suffix != ".py":
                self._data.add(name)
                if status.st_size > self._room:
                    # Its path, size and modification time are hashed in place of its content.
                    self._linked[name] = file.resolve()
                    state = (self._linked[name], status.st_size, status.st_mtime_ns)
                    self._files[name] = repr(state).encode()
                    return
                self._room -= status.st_size
            self._files[name] = file.read_bytes()
        except OSError as error:
            _refuse_unreadable(error)

    def _note_unused(self, file: Path, name: str) -> None:
        if not name.startswith(OWN):
            return
        if file.name.startswith("test_"):
            self.plain_tests.append(file)
        elif _DECLARATION.search(self._files[name]):
            problem = f"Its cases would not run. Call the file test_{file.name}."
            raise BadInputError(problem, file=file)

    def _add_fixes(self, folder: Path) -> bool:
        """True if the folder holds any."""
        try:
            found = fixes.load(folder)
        except fixes.FixError as error:
            raise BadInputError(str(error)) from None
        repros = [case.id for case in self.cases.values() if case.signature]
        for id, fix in found.items():
            if id in self.fixes:
                raise BadInputError(f"'{id}' has a fix already. Remove one.", file=folder)
            if id not in repros:
                problem = f"A fix has the id of its repro, and none is called '{id}'."
                raise BadInputError(f"{problem} {nearest(id, repros)}", file=folder)
            self.fixes[id] = fix
        return bool(found)

    def _digest(self, wanted: Callable[[str], bool]) -> str:
        return digest(__version__, {n: h for n, h in self._hashes.items() if wanted(n)})

    def file_of(self, case: Case) -> str:
        """Where the case is declared, inside `copy_for_stacks`."""
        return self._file_of[case.id]

    def source(self, file: str) -> bytes:
        return self._files[file]

    def files_of_fix(self, id: str) -> list[str]:
        """A bundled fix's module. The user's own fixes may import each other, so all those."""
        if id in fixes.bundled():
            return [f"trl_compat/fixes/_bundled/{id.replace('-', '_')}.py"]
        return sorted(n for n in self._of_fixes if n.startswith(OWN) and n.endswith(".py"))

    def id_of(self, case: Case) -> str:
        """A hash of the case's source and of its range, which its fix may declare."""
        file = self._file_of[case.id]
        source = self._hashes[file]
        if file.startswith(OWN):  # The user's cases may import from any other file of cases.
            source = self._digest(lambda n: n.startswith("repros/") and n not in self._of_fixes)
        return digest(source, str(case.strikes))

    def select(
        self, patterns: Sequence[str] = (), of: Sequence[str] = (), *, thorough: bool = False
    ) -> list[Case]:
        """The cases that match any of the ids or globs, and belong to any of the trainers.

        With no pattern, that is every case, but the thorough ones only if they are asked for.
        """
        for name in of:
            if name not in trainers.NAMES:
                raise BadInputError(
                    f"No trainer is called '{name}'. {nearest(name, trainers.NAMES)}"
                )
        usual = {id for id, case in self.cases.items() if thorough or not case.thorough}
        matching = set() if patterns else usual
        for pattern in patterns:
            if not (found := fnmatch.filter(self.cases, pattern)):
                raise BadInputError(f"No case matches '{pattern}'. {nearest(pattern, self.cases)}")
            matching.update(found)
        chosen = [case for case in self.cases.values() if case.id in matching]
        return [case for case in chosen if not of or {case.trainer, *case.also} & set(of)]

    def describe(self) -> dict[str, CaseInfo]:
        fixed = self.fixes
        return {
            case.id: CaseInfo(
                kind="repro" if case.signature else "contract",
                summary=case.summary,
                trainer=case.trainer,
                report=case.report,
                strikes=str(case.strikes),
                strikes_in=case.strikes_in,
                signature=str(case.signature or ""),
                has_fix=case.id in fixed,
                also=case.also,
                silent=case.signature is not None and case.signature.is_silent,
                numerics=case.id in fixed and fixed[case.id].numerics,
                fix_when=fixed[case.id].when if case.id in fixed else "",
                no_fix=case.no_fix,
                strikes_on=case.strikes_on,
                clear_in=case.clear_in,
                family=case.family,
                stands_down_in=self._stands_down_in(case.id),
            )
            for case in self.cases.values()
        }

    @property
    def fixable(self) -> dict[str, set[str]]:
        """For each mode, the bugs that have a fix which stays on in it."""
        off = {id: self._stands_down_in(id) for id in self.fixes}
        return {mode: {id for id in off if mode not in off[id]} for mode in MODES}

    def _stands_down_in(self, id: str) -> tuple[str, ...]:
        fix = self.fixes.get(id)
        if fix is None or not (fix.ddp_at_most or (fix.numerics and id in fixes.bundled())):
            return ()
        return tuple(mode for mode in SHARDED if MODES[mode].engine not in fix.measured_under)

    def copy_for_stacks(self, kits: Path) -> Path:
        """A folder for `PYTHONPATH` with the kit, the fixes and `repros/`, and none of the host."""
        folder = kits / digest(self._hashes)
        if not folder.is_dir():
            draft = Path(tempfile.mkdtemp(dir=kits))
            try:
                for name, content in self._files.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    if name in self._linked:
                        (draft / name).symlink_to(self._linked[name])
                    else:
                        (draft / name).write_bytes(content)
                draft.rename(folder)
            except OSError:
                shutil.rmtree(draft, ignore_errors=True)
                if not folder.is_dir():  # Otherwise another run got there first.
                    raise
        return folder


def _library(name: str) -> dict[str, bytes]:
    """A pure Python library that the kit uses. Copied, it changes no stack's lock or id."""
    spec = importlib.util.find_spec(name)
    files = Path(spec.origin).parent.glob("*.py") if spec and spec.origin else ()
    return {f"{name}/{file.name}": file.read_bytes() for file in files}


def _files_in(folder: Path) -> list[Path]:
    found = list(itertools.islice(files(folder, _refuse_unreadable), _MOST_FILES + 1))
    if len(found) > _MOST_FILES:
        raise BadInputError(
            f"It holds over {_MOST_FILES:,} files, such as those in {found[-1].parent}. "
            "Give a folder with only your cases and their data.",
            file=folder,
        )
    for file in found:
        if not os.path.exists(file):  # noqa: PTH110 (Path's may raise)
            problem = "This link leads nowhere, so cases or data may be missing. Mend or remove it."
            raise BadInputError(problem, file=file)
    return [file for file in found if file.is_file()]  # Not a pipe or a socket.


def _refuse_unreadable(error: OSError) -> NoReturn:
    problem = f"{error.strerror}. Give a readable folder of test_*.py files that declare cases."
    raise BadInputError(problem, file=error.filename) from None
