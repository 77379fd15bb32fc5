"""`trl-compat explain`."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from trl_compat.advice.explain.answer import Explainer
from trl_compat.advice.given_versions import of_pins
from trl_compat.cli.advising import answer, pins_of
from trl_compat.errors import BadInputError
from trl_compat.files.text_file import decode_log
from trl_compat.report import explanation
from trl_compat.runner.case_set import CaseSet

LIMIT = 4 * 1024**2


def run(arguments: Namespace) -> int:
    if arguments.log == arguments.stack == "-":
        raise BadInputError("Standard input can hold the log or the pins. Put the other in a file.")
    text = _read(arguments.log)
    pins = pins_of(arguments.stack, None) if arguments.stack is not None else None
    stack = of_pins(pins.requirements, pins.python) if pins else None
    found = Explainer(CaseSet(contracts=False)).explain(text, stack)
    answer(explanation.lines(found), explanation.document(found), as_json=arguments.json)
    return found.exit_code


def _read(argument: str) -> str:
    name, is_file = argument, os.path.exists(argument)  # noqa: PTH110 (Path's may raise)
    if argument == "-":
        name, data = "<stdin>", _standard_input()
    elif not is_file and re.search(r"(Error|Exception): |'|\n|(\s\S+){3}", argument):
        return argument
    else:
        try:
            with Path(argument).open("rb") as file:
                data = file.read(LIMIT + 1)
        except OSError as error:
            problem = f"{error.strerror}. Give a log file, or the error's whole line in quotes."
            raise BadInputError(problem, file=argument) from None
    if len(data) > LIMIT:
        cure = "Give its end: tail -c 1000000 FILE | trl-compat explain"
        raise BadInputError(f"It is over {LIMIT // 1024**2} MiB. {cure}", file=name)
    if not (text := decode_log(data, name)).strip():
        cure = "Give the error's text. Python writes it to standard error: add 2>&1 before a pipe."
        raise BadInputError(f"It is empty. {cure}", file=name)
    return text


def _standard_input() -> bytes:
    if sys.stdin is None:
        return b""
    if sys.stdin.isatty():
        print("Paste the error, then press Ctrl-D.", file=sys.stderr)
    return sys.stdin.buffer.read(LIMIT + 1)
