"""A team's settings and waivers: `[tool.trl-compat]` in pyproject.toml.

Teams keep this in their repositories, so a key is never removed and never changes its meaning.
"""

from __future__ import annotations

import difflib
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from packaging.utils import InvalidName, canonicalize_name

from trl_compat.errors import BadInputError, nearest
from trl_compat.files.text_file import read_text
from trl_compat.files.toml_file import parse_toml
from trl_compat.model import trainers
from trl_compat.model.modes import DEFAULT, MODES
from trl_compat.pins.plan import check_as_of, check_python
from trl_compat.settings.toml_table import Rule, TomlSource
from trl_compat.settings.waivers import Mode, Waiver

_LIMIT = 2**20
_TABLE = r"trl[-_]compat"
_QUOTE_PYTHON = 'Write it in quotes, as in "3.10": the number 3.10 is 3.1.'
_WAIVER_TABLES = Rule(cure="Begin each with [[tool.trl-compat.waivers]], then case and reason.")


def check_trainer(name: str) -> str:
    """The trainer's name in trl-compat, also if it is given as `OnlineDPO` or `SFTTrainer`."""
    bare = re.sub(r"[-_ ]|trainer$", "", name.lower())
    for known in trainers.NAMES:
        if bare == known.replace("-", ""):
            return known
    raise BadInputError(f"No trainer is called {name!r}. {nearest(name.lower(), trainers.NAMES)}")


def check_package(name: str) -> str:
    try:
        return canonicalize_name(name, validate=True)
    except InvalidName:
        problem = f"{name!r} is not a package's name. Give it with no version, as in 'deepspeed'."
        raise BadInputError(problem) from None


@dataclass(frozen=True)
class Settings:
    """Each field but `file` is a key of the table, and is validated by its annotation."""

    #: Empty: all of them.
    trainers: tuple[Annotated[str, Rule(check_trainer)], ...] = ()
    with_fixes: bool = False
    numerics: bool = False
    strict_numerics: bool = False
    blame: bool = False
    #: Packages to install and test besides the training libraries.
    include: tuple[Annotated[str, Rule(check_package)], ...] = ()
    tests: tuple[Path, ...] = ()
    repros: tuple[Path, ...] = ()
    #: Training commands to rehearse, as they are typed in the folder where the gate runs.
    jobs: tuple[str, ...] = ()
    #: Whether reports may quote a job's rows and output.
    job_text: bool = True
    #: Each of these four is empty where the team has not chosen.
    mode: Mode = ""
    python: Annotated[str, Rule(check_python, _QUOTE_PYTHON)] = ""
    as_of: Annotated[str, Rule(check_as_of, takes_date=True)] = ""
    torch_backend: str = ""
    waivers: tuple[Waiver, ...] = ()
    #: Where they were read from.
    file: Path | None = None
    #: Also run all pairs of options and all families of model.
    thorough: bool = False
    #: Several modes, in place of `mode`.
    modes: tuple[Mode, ...] = ()

    @property
    def chosen_modes(self) -> tuple[str, ...]:
        """In the order of the table. Empty where the team has not chosen."""
        return tuple(mode for mode in MODES if mode in (self.mode, *self.modes))

    @property
    def used_modes(self) -> tuple[str, ...]:
        return self.chosen_modes or DEFAULT

    @property
    def variant(self) -> str:
        """The variant that the team trains with."""
        if not self.with_fixes:
            return "stock"
        return "fixed" if self.numerics else "default"


def load_settings(path: Path | None) -> Settings:
    """From that file, or else from the nearest pyproject.toml that has the table."""
    if path is None:
        return next(filter(None, map(_read, _project_files())), Settings())
    file = path / "pyproject.toml" if os.path.isdir(path) else path  # noqa: PTH112 (Path's may raise)
    if settings := _read(file):
        return settings
    raise BadInputError("It has no [tool.trl-compat] table. Add one, or drop --config.", file=file)


def _project_files() -> Iterator[Path]:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "pyproject.toml").is_file():
            yield folder / "pyproject.toml"
        if (folder / ".git").exists():
            return


def _read(file: Path) -> Settings | None:
    text = read_text(file, limit=_LIMIT)
    document, source = parse_toml(text, file, dict[str, Any]), TomlSource(file, text)
    tools = document.get("tool")
    names = [n for n in tools if re.fullmatch(_TABLE, n)] if isinstance(tools, dict) else []
    if len(names) > 1 or any(re.fullmatch(_TABLE, name) for name in document):
        problem = "Keep all the settings in one table, named [tool.trl-compat]."
        raise source.error(problem, source.line(_TABLE))
    for keys in _misspelt_tables(document):
        problem = f"Nothing reads [{'.'.join(keys)}]. Did you mean [tool.trl-compat]? Rename it."
        line = source.line(re.escape(keys[-1]), source.line(re.escape(keys[0])))
        misspelt = source.error(problem, line)
        if not names:
            raise misspelt
        # Only a warning: earlier releases read this file, so it must still be read.
        logging.getLogger(__name__).warning("trl-compat: %s", misspelt)
    return _settings(document["tool"][names[0]], source) if names else None


def _misspelt_tables(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[list[str]]:
    """The keys of each table whose name is close to [tool.trl-compat], and is not it."""
    for key, value in table.items():
        keys = [*above, key]
        if not isinstance(value, dict) or re.fullmatch(rf"tool/{_TABLE}", "/".join(keys)):
            continue
        letters = re.sub(r"^tools?|[^a-z]|ibility$", "", "".join(keys).lower())
        if difflib.get_close_matches(letters, ["trlcompat", "tooltrlcompat"], cutoff=0.87):
            yield keys
        elif len(keys) < 3:
            yield from _misspelt_tables(value, tuple(keys))


def _settings(table: object, source: TomlSource) -> Settings:
    start = source.line(_TABLE)
    if not isinstance(table, dict):
        problem = "This must be one table: write [tool.trl-compat] in single brackets."
        raise source.error(problem, start)
    types = get_type_hints(Settings, include_extras=True)
    types["waivers"] = Annotated[list[dict[str, Any]], _WAIVER_TABLES]
    del types["file"]
    values = source.values(table, types, start, _unknown)
    if values.get("numerics") and not values.get("with_fixes"):
        problem = "numerics chooses among the fixes. Add with-fixes = true."
        raise source.error(problem, source.line("numerics", start))
    waivers = _waivers(values.pop("waivers", []), source, source.line("waivers", start))
    return Settings(**values, waivers=tuple(waivers), file=source.file)


def _waivers(tables: list[dict[str, Any]], source: TomlSource, first: int) -> Iterator[Waiver]:
    opening = re.compile(r"\s*(\[\[.*waivers|(waivers\s*=\s*\[\s*)?\{)")
    starts = (n for n, line in enumerate(source.lines) if n >= first and opening.match(line))
    for table in tables:
        start = next(starts, first)
        values = source.values(table, get_type_hints(Waiver, include_extras=True), start, _unknown)
        for key, example in (("case", "dpo-wandb-pickle"), ("reason", "We do not use wandb.")):
            if key not in values:
                problem = f'This waiver has no {key}. Add one such as {key} = "{example}".'
                raise source.error(problem, start)
        yield Waiver(**values)


def _unknown(key: str, valid: Collection[str]) -> str:
    if "reason" in valid and key.replace("-", "_") in Settings.__dataclass_fields__:
        return "It stands in a waiver. Move it above the first one."
    hint = nearest(key.lower(), (name.replace("_", "-") for name in valid))
    return f"There is no such setting. {hint} If it is a newer one, upgrade trl-compat."
