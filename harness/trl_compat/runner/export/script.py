"""The text of an exported script: a docstring, the test, the call that runs it, and the pins."""

from __future__ import annotations

import ast
import inspect
import json
import re
import shlex
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trl_compat.errors import BadInputError
from trl_compat.index import sources
from trl_compat.kit.cases import Case
from trl_compat.model import families
from trl_compat.model.modes import SHARDED
from trl_compat.model.stack import CORE, Stack
from trl_compat.results.record import Result
from trl_compat.runner.export.excerpt import excerpt, without_declarations
from trl_compat.runner.export.modules import has_relative_import, read_source

#: Marks the files that a later export may replace.
MARK = "# Written by trl-compat replay --export."
#: torch pins these itself, on the systems that have them.
_PINNED_BY_TORCH = re.compile(r"nvidia-.*|cuda-.*|(pytorch-)?triton(-.*)?")
#: Those that `worker.exported` provides.
_FIXTURES = ("tiny", "tmp_path", "monkeypatch")
_WIDTH = 100


@dataclass(frozen=True)
class Subject:
    """What a script shows: one case, and its result on one stack."""

    case: Case
    test: Callable[..., None]
    result: Result
    stack: Stack
    #: How the recorded run ended, in one line.
    ending: str
    #: A process of the recorded run stalled.
    stalled: bool = False


def text(subject: Subject, name: str, kit: str, package: str) -> str:
    """The script `name`, beside the folder `kit`. Its relative imports start from `package`."""
    source = read_source(subject.case.file)
    tree = ast.parse(source)
    _check(subject, tree)
    future, code = excerpt(without_declarations(source), subject.test.__name__)
    path = f"sys.path.insert(0, os.path.join(os.path.dirname(__file__), {kit!r}))"
    if has_relative_import(code):
        path += f"\n__package__ = {package!r}"
    docstring = _docstring(subject, ast.get_docstring(tree) or "", name, kit)
    opening = filter(None, [docstring, future, "import os\nimport sys", path, code])
    return "\n\n\n".join(["\n\n".join(opening), _main(subject), "\n".join(_pins(subject.stack))])


def _check(subject: Subject, tree: ast.Module) -> None:
    case, test = subject.case, subject.test
    if test.__qualname__ not in (n.name for n in tree.body if isinstance(n, ast.FunctionDef)):
        problem = f"Only a test that is defined at the top of its file can be exported: {case.id}."
        raise BadInputError(problem, file=case.file)
    if not _is_literal(case.arguments):
        problem = f"A script cannot carry the arguments of {case.id}. Make them plain literals."
        raise BadInputError(problem, file=case.file)
    for name, parameter in inspect.signature(test).parameters.items():
        optional = parameter.default is not parameter.empty or str(parameter).startswith("*")
        if not (optional or name in case.arguments or name in _FIXTURES):
            problem = f"A script cannot provide the fixture '{name}'."
            raise BadInputError(f"{problem} It has {', '.join(_FIXTURES)}.", file=case.file)


def _docstring(subject: Subject, of_the_file: str, name: str, kit: str) -> str:
    case, result, packages = subject.case, subject.result, subject.stack.packages
    versions = " ".join(f"{one}=={packages[one]}" for one in CORE if one in packages)
    where = f"{result.ranks} processes of torchrun" if result.ranks > 1 else "one process"
    name = shlex.quote(name)
    commands = {
        f"uv run {name}": "installs the pins at the end of this file",
        f"python {name}": "uses what is installed",
    }
    if _control(case):
        commands[f"python {name} --control"] = "runs without the trigger"
    width = max(map(len, commands))
    paragraphs = [
        of_the_file if case.signature else _filled(f"{case.id}: {case.summary}"),
        case.report and f"Report: {case.report}",
        _filled(f"In {where} on {result.device.upper()}, with {versions}:")
        + f"\n{_filled(subject.ending, '    ')}",
        _filled(
            f"It needs the folder {kit} beside it. There, trl_compat/kit/tiny.py builds tiny "
            "models, data and trainers. No model is downloaded."
        )
        + "".join(f"\n    {command:{width}}  # {does}" for command, does in commands.items()),
    ]
    joined = "\n\n".join(filter(None, paragraphs))
    return '"""{}\n"""'.format(joined.replace("\\", "\\\\").replace('"""', '\\"\\"\\"'))


def _main(subject: Subject) -> str:
    case, result = subject.case, subject.result
    options = {
        "id": case.id,
        "trainer": case.trainer,
        "family": case.family if case.family != families.DEFAULT else None,
        "mode": result.mode if result.mode in SHARDED else None,
        "ranks": result.ranks,
        "device": result.device,
        "threads": case.threads if case.threads > 1 else None,
        "arguments": dict(case.arguments),
        "control": _control(case),
        "may_hang": subject.stalled or "Hangs" in str(case.signature),
    }
    given = [subject.test.__name__, *(f"{k}={value!r}" for k, value in options.items() if value)]
    # The full name cannot hide a name of the test's own.
    call = ["trl_compat.worker.exported.run(", *_packed(given, "   "), ")"]
    body = "\n".join(["import trl_compat.worker.exported", "", *call])
    return f'if __name__ == "__main__":\n{textwrap.indent(body, "    ")}'


def _pins(stack: Stack) -> Iterator[str]:
    """The whole lock as PEP 723 metadata, with the core packages first."""
    pins = {
        # A build such as `+cpu` is on no common index.
        name: json.dumps(f"{name}=={version.partition('+')[0]}")
        for name, version in stack.packages.items()
        if not _PINNED_BY_TORCH.fullmatch(name)
    }
    pins |= {n: json.dumps(f"{n} @ {sources.location(s)}") for n, s in stack.sources.items()}
    core = [pins.pop(name) for name in CORE if name in pins]
    yield from (MARK, "# /// script", f'# requires-python = "=={stack.python}.*"')
    yield from ("# dependencies = [", *_packed([*core, *pins.values()], "#  "), "# ]", "# ///\n")


def _control(case: Case) -> dict[str, Any]:
    return dict(case.control) if case.control and _is_literal(case.control) else {}


def _is_literal(values: Mapping[str, Any]) -> bool:
    try:
        return bool(ast.literal_eval(repr(dict(values))) == dict(values))
    except (SyntaxError, ValueError):
        return False


def _packed(items: Iterable[str], margin: str) -> Iterator[str]:
    """Lines of comma-separated items. No item is broken across lines."""
    line = margin
    for item in items:
        if line != margin and len(f"{line} {item},") > _WIDTH - 4:
            yield line
            line = margin
        line += f" {item},"
    if line != margin:
        yield line


def _filled(text: str, indent: str = "") -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - 4, break_on_hyphens=False), indent)
