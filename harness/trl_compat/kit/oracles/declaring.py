"""Declares a case for each row of a table of options, with the needs that the options imply."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from trl_compat.kit import trainers
from trl_compat.kit.cases import ONE_PROCESS, Test, contract
from trl_compat.kit.needs import Need, Option, Package

Table = Mapping[str, Mapping[str, Any]]
#: What a table gives to the test or to `run`, and not to the trainer.
_NOT_OPTIONS = {
    "adapter",
    "completions",
    "evaluated",
    "form",
    "logs",
    "pad_is_eos",
    "rewards",
    "rows",
}
_ONLY_RANKS = {"single": "Another case covers one process."}


def _docs(trainer: str, option: str) -> str:
    """What the installed release says of an option, in its docstrings and its `--help`."""
    api = trainers.load(trainer)
    classes = [cls for own in (api.config, api.trainer) for cls in own.__mro__]
    text = "\n".join(inspect.cleandoc(cls.__doc__ or "") for cls in classes)
    entries = re.findall(rf"(?m)^( *){option} ?[(:](.*\n(?:\1 .*\n|\n)*)", text + "\n")
    fields = [field for field in dataclasses.fields(api.config) if field.name == option]
    declared = [f"{field.metadata.get('help')} {field.metadata.get('choices')}" for field in fields]
    return "\n".join([*(entry for _, entry in entries), *declared])


def offered(trainer: str, option: str) -> set[str]:
    """The values of an option that the installed release names, in quotes, in its docs."""
    docs = _docs(trainer, option)
    # Other options, and their values, are mentioned too.
    docs = re.sub(rf"\b(?!{option}\b)\w+==?[\"']\w+[\"']", "", docs)
    named = set(re.findall(r"[\"']([a-z][a-z0-9_]*)[\"']", docs))
    return named - trainers.load(trainer).options


@dataclasses.dataclass(frozen=True)
class Documented:
    """The release's own description of an option has this word."""

    option: str
    word: str

    def unmet(self, trainer: str) -> str:
        found = re.search(rf"\b{self.word}\b", _docs(trainer, self.option), re.IGNORECASE)
        return "" if found else f"the {trainer} trainer's {self.option} offers no {self.word}"


def _needs(trainer: str, options: Mapping[str, Any]) -> list[Need]:
    # Until it took reward functions, RLOO had a loop of its own and another loss.
    needs: list[Need] = [Option("reward_funcs")] if trainer in trainers.ONLINE else []
    for name, value in options.items():
        if name not in _NOT_OPTIONS:
            values = value if isinstance(value, list) else [value]
            needs += [Option(name), *(Documented(name, v) for v in values if isinstance(v, str))]
    if "adapter" in options:
        needs += [Package("peft"), Option("peft_config")]
    return needs


def loss_types(kinds: Collection[str], **options: Any) -> Table:
    return {kind.replace("_", "-"): {"loss_type": kind, **options} for kind in sorted(kinds)}


def cases(
    prefix: str,
    trainer_names: str,
    table: Table,
    *,
    core: Collection[str] = (),
    across_ranks: bool = False,
    needs: Sequence[Need] = (),
) -> Callable[[Test], Test]:
    """The case `TRAINER-prefix-NAME` for each trainer and each named set of the test's arguments.

    Only the names in `core` run by default. The cases run in one process, or only `across_ranks`.
    A set may have `needs` of its own.
    """

    def declare(test: Test) -> Test:
        for trainer in trainer_names.split():
            for name, row in table.items():
                options = {key: value for key, value in row.items() if key != "needs"}
                contract(
                    "-".join(filter(None, (prefix, name, "ddp" * across_ranks))),
                    trainers=[trainer],
                    needs=[*_needs(trainer, options), *needs, *row.get("needs", ())],
                    not_in=_ONLY_RANKS if across_ranks else ONE_PROCESS,
                    thorough=name not in core,
                    **options,
                )(test)
        return test

    return declare
