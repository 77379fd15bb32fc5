"""Runs the `trl` command from its real entry point, on a local model and a local dataset."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import io
import json
import os
import runpy
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trl_compat.kit import invariants
from trl_compat.kit.needs import Versions


class Command:
    """A need: `trl` has a subcommand that trains the case's trainer."""

    def unmet(self, trainer: str) -> str:
        # Until then it started scripts from outside the package, through a shell.
        early = Versions("trl>=0.13", "the present `trl` command came with trl 0.13").unmet(trainer)
        return early or ("" if trainer in scripts() else f"there is no `trl {trainer}`")


def scripts() -> list[str]:
    """The names of the package's scripts that train."""
    spec = importlib.util.find_spec("trl")
    assert spec is not None and spec.origin is not None
    files = Path(spec.origin).parent.glob("scripts/*.py")
    return sorted(file.stem for file in files if ".train(" in file.read_text(encoding="utf-8"))


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Options as a user types them: a list as several words, and a dict as JSON."""
    words = []
    for name, value in options.items():
        if isinstance(value, (list, tuple)):
            words += [f"--{name}", *map(str, value)]
        else:
            words += [f"--{name}", json.dumps(value) if isinstance(value, dict) else str(value)]
    return words


def as_file(folder: Path, options: Mapping[str, Any]) -> list[str]:
    """The flag that names a new YAML file with these options."""
    import yaml

    file = folder / f"config-{len(list(folder.glob('config-*')))}.yaml"
    file.write_text(yaml.safe_dump(dict(options)), encoding="utf-8")
    return ["--config", str(file)]


def save_dataset(folder: Path, **splits: Sequence[Mapping[str, Any]]) -> str:
    folder.mkdir()
    for name, rows in splits.items():
        lines = "".join(f"{json.dumps(row)}\n" for row in rows)
        (folder / f"{name}.jsonl").write_text(lines, encoding="utf-8")
    return str(folder)


#: The environment variables of each script that a command has started in this process.
launched_with: list[dict[str, str]] = []


class CommandLineError(Exception):
    """A parser refused its arguments, or a command ended with a status other than 0."""


@contextlib.contextmanager
def exits_as_errors() -> Iterator[None]:
    """argparse prints its complaint and exits. This raises the complaint instead."""
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            yield
    except SystemExit as exit:
        if exit.code:
            last = said.getvalue().strip().rpartition("\n")[2].rpartition("error: ")[2]
            raise CommandLineError(last or f"It ended with status {exit.code}.") from None
    finally:
        print(said.getvalue()[-2000:], end="")


def trl(*words: str, new_interpreter: bool = False) -> str:
    """What `trl WORDS` prints.

    The script that it starts runs in this process, unless a `new_interpreter` is asked for. That
    saves importing the stack again, keeps the fixes on, and lets an error through with its frames.
    """
    points = importlib.metadata.distribution("trl").entry_points
    main = next(point for point in points if point.name == "trl").load()
    printed = io.StringIO()
    with contextlib.ExitStack() as stack:
        stack.enter_context(_process_state(["trl", *words], os.environ))
        if not new_interpreter:
            stack.enter_context(_scripts_in_this_process())
        stack.enter_context(exits_as_errors())
        stack.enter_context(contextlib.redirect_stdout(printed))
        status = main()
        invariants.equal("the command ends with status 0", status or 0, 0)
    return printed.getvalue()


@contextlib.contextmanager
def _process_state(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[None]:
    before, during = (sys.argv, dict(os.environ)), dict(variables)
    sys.argv = list(words)
    os.environ.clear()
    os.environ.update(during)
    try:
        yield
    finally:
        sys.argv = before[0]
        os.environ.clear()
        os.environ.update(before[1])


@contextlib.contextmanager
def _scripts_in_this_process() -> Iterator[None]:
    start = subprocess.Popen.__init__

    def run_here(process: Any, args: Any, *more: Any, **options: Any) -> None:
        words = list(map(str, args)) if isinstance(args, (list, tuple)) else []
        if words[:1] == [sys.executable] and words[1].endswith(".py"):
            with _process_state(words[1:], options.get("env") or os.environ):
                launched_with.append(dict(os.environ))
                runpy.run_path(words[1], run_name="__main__")
            args = ["true"]  # The launcher still gets a process to wait for.
        start(process, args, *more, **options)

    subprocess.Popen.__init__ = run_here  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        subprocess.Popen.__init__ = start  # type: ignore[method-assign]
