"""`trl-compat new`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path
from string import Template

from packaging.version import Version

from trl_compat import paths
from trl_compat.errors import BadInputError, nearest
from trl_compat.kit.cases import Case, cases_of
from trl_compat.model import trainers
from trl_compat.results.published import published
from trl_compat.runner.case_set import CaseSet
from trl_compat.worker.discovery import DeclarationError, read_cases

_REPRO = Template('''\
"""Say in one line what goes wrong."""

from trl_compat.kit import Raises, repro


@repro(
    "$id",
    # Or a form like "huggingface/trl#1216".
    report="https://example.org/the-report",
    trainer="$trainer",
$strikes    # What tells it from other failures. There are also `Hangs`, `Dies` and `Violates`.
    signature=Raises(ValueError, "a part of the message"),
    # The arguments that remove the trigger.
    control={"max_grad_norm": 1.0},
)
def test_trains(tiny, max_grad_norm=0.5):
    # Put the report's own options here, and its trigger in place of `max_grad_norm`.
    trainer = tiny.trainer(max_grad_norm=max_grad_norm)

    trainer.train()

    # Assert the right behaviour, so that the test fails where the bug lives.
    assert tiny.weights_moved(trainer)
''')

#: For a repro with no fix to take its range from.
_STRIKES = """\
    # Where it strikes, such as "trl>=0.10,<0.12 transformers<4.45".
    strikes="trl<0.1",
"""

_FIX = Template('''\
"""Say what breaks, what this does about it, and which release makes it needless."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes import Fix, Wrap


def _init(original: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    # Mend the arguments before this call, or the trainer after it.
    original(trainer, *args, **kwargs)


FIX = Fix(
    "$id",
    # Where the bug strikes, such as "trl>=0.10,<0.12 transformers<4.45". The repro uses it too.
    when="trl<0.1",
    wraps=(Wrap("transformers.trainer:Trainer.__init__", _init, takes=("model",)),),
)
''')


def run(arguments: Namespace) -> int:
    id, folder, trainer = (
        arguments.id,
        arguments.dir,
        arguments.trainer or _trainer_in(arguments.id),
    )
    if trainer not in trainers.NAMES:
        raise BadInputError(f"No trainer is called '{trainer}'. {nearest(trainer, trainers.NAMES)}")
    try:
        Case(id, "", folder)
    except ValueError as error:
        raise BadInputError(str(error)) from None
    shipped = paths.shipped("repros").resolve()
    bundled = folder.resolve().is_relative_to(shipped)
    taken = CaseSet().cases | _declared_in(folder)
    if id in taken:
        raise BadInputError(
            f"'{id}' is declared here already. Choose another id.", file=taken[id].file
        )

    name, group = id.replace("-", "_"), trainer.replace("-", "_")
    repro, fix = folder / f"test_{name}.py", folder / "fixes" / f"{name}.py"
    if bundled:
        fix = paths.PACKAGE / "fixes" / "_bundled" / fix.name
    if folder.resolve() == shipped:
        repro = folder / group / f"test_{name.removeprefix(f'{group}_')}.py"
    strikes = "" if arguments.fix else _STRIKES
    files = {repro: _REPRO.substitute(id=id, trainer=trainer, strikes=strikes)}
    if arguments.fix:
        files[fix] = _FIX.substitute(id=id)
    _create(files)

    own = [] if bundled else ["--repros", f"./{folder}" if str(folder)[0] == "-" else str(folder)]
    team = Path("matrix.yaml").is_file() and Path("matrix.yaml").resolve().parent != shipped.parent
    command = ["trl-compat", "matrix", *own, "--case", id, *([] if team else _a_stack(trainer))]
    print(f"Wrote {' and '.join(map(str, files))}. To run it:\n  {shlex.join(command)}")
    return 0


def _declared_in(folder: Path) -> dict[str, Case]:
    try:
        return {case.id: case for test in read_cases(folder) for case in cases_of(test)}
    except DeclarationError as error:
        raise BadInputError(str(error), file=error.file, line=error.line) from None


def _trainer_in(id: str) -> str:
    return next((name for name in trainers.NAMES if id.startswith(f"{name}-")), "sft")


def _create(files: dict[Path, str]) -> None:
    """Write all of the files or none, and overwrite nothing."""
    made: list[Path] = []
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                made.append(path)
                file.write(text)
        except OSError as error:
            for one in made:
                one.unlink()
            problem = f"{error.strerror}. Choose another id, or another --dir."
            raise BadInputError(problem, file=error.filename or path) from None


def _a_stack(trainer: str) -> list[str]:
    """The options for the newest published stack on which the trainer trains in each mode."""
    results = published(outcomes_only=True)
    trains = [r for r in results.results if (r.case, r.variant) == (f"{trainer}-trains", "stock")]
    sound = {r.stack for r in trains} - {r.stack for r in trains if r.outcome != "pass"}
    if not sound:
        return []
    newest = max(sorted(sound), key=lambda id: Version(results.stacks[id].packages["trl"]))
    plan = results.stacks[newest].plan
    return ["--stack", " ".join(plan.pins + plan.held), "--python", plan.python]
