"""The `trl-compat` command: parse, call, print."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence

from trl_compat.cli.arguments import parser
from trl_compat.errors import BadInputError, MachineError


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
    except KeyboardInterrupt:
        print("trl-compat: interrupted", file=sys.stderr)
        return 3
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    return code
