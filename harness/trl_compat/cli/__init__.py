"""The `trl-compat` command: parse, call, print."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence

from trl_compat.cli.arguments import parser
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
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Imported only now, so that `--help` is instant.
    module, _, function = arguments.command.partition(":")
    try:
        code: int = getattr(importlib.import_module(f"{__name__}.{module}"), function)(arguments)
        sys.stdout.flush()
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
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    return code
