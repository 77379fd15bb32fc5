"""The `trl-compat` command: parse, call, print."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import io
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from trl_compat.cli.arguments import parser
from trl_compat.cli.output import Stream, guarded_streams
from trl_compat.errors import BadInputError, MachineError

#: The distribution of each module that an install with `--no-deps` may lack.
_DEPENDENCIES = {
    **{name: name for name in ("jinja2", "msgspec", "packaging", "platformdirs", "psutil")},
    **{name: name for name in ("pytest", "rich", "tomli", "uv")},
    "_pytest": "pytest",
    "markupsafe": "jinja2",
    "pypi_simple": "pypi-simple",
    "requests": "pypi-simple",
    "ruamel": "ruamel.yaml",
}
_NO_DEPS = (
    "this command needs {}, which is not installed. An install with --no-deps is enough only for "
    "`run` and `fixes`. For the rest, install trl-compat again without --no-deps, in this "
    "environment or in one of its own."
)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit codes: 0 as expected, 1 a surprise, 2 bad input, 3 could not tell."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if argv is None:
        atexit.register(gc.freeze)  # Or Python goes through all the results once more as it exits.
    with _seldom_collecting_garbage(), guarded_streams() as stdout:
        try:
            code = _run(parser().parse_args(argv))
        except SystemExit:  # As after `--help`.
            if not _output_was_lost(stdout):
                raise
            return 3
        return 3 if _output_was_lost(stdout) else code


@contextlib.contextmanager
def _seldom_collecting_garbage() -> Iterator[None]:
    """By default, looking for garbage takes three quarters of the time of reading results."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _output_was_lost(stdout: Stream) -> bool:
    stdout.flush()
    # A reader that closes the pipe, such as `head`, has had enough and needs no message.
    if stdout.error and not isinstance(stdout.error, BrokenPipeError):
        problem = f"Cannot write to standard output: {stdout.error.strerror}. Send it elsewhere."
        print(f"trl-compat: {problem}", file=sys.stderr)
    return stdout.error is not None


def _run(arguments: Namespace) -> int:
    # Imported only now, so that `--help` is instant.
    module, _, function = arguments.command.partition(":")
    try:
        code: int = getattr(importlib.import_module(f"{__name__}.{module}"), function)(arguments)
    except (BadInputError, MachineError) as error:
        print(f"trl-compat: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInputError) else 3
    except ModuleNotFoundError as error:
        lacking = (error.name or "").partition(".")[0]
        if lacking not in _DEPENDENCIES:
            raise
        print(f"trl-compat: {_NO_DEPS.format(_DEPENDENCIES[lacking])}", file=sys.stderr)
        return 3
    except KeyboardInterrupt:
        print("trl-compat: interrupted", file=sys.stderr)
        return 3
    except OSError as error:  # Python's own exit code, 1, would read as a verdict.
        print(f"trl-compat: could not finish: {error}", file=sys.stderr)
        return 3
    return code
