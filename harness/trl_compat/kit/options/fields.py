"""Reads a trainer's options from its config class, and chooses values for them."""

from __future__ import annotations

import dataclasses
import enum
import re
import typing
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from trl_compat.kit import trainers
from trl_compat.kit.builders import own_loop
from trl_compat.kit.options import table

_DEPRECATED = re.compile(r"(^|\. )(Deprecated|Removed)\b|(parameter|argument) is deprecated")
_CONDITIONAL = re.compile(r"\b(only|when|if|unless|requires?|used|applies|for|in)\b", re.IGNORECASE)
#: A quoted word, and the option that it is given to, if any.
_QUOTED = re.compile(r"""(?:(\w+) ?= ?)?(?:`?['"]([a-z][\w-]*)['"]|`([a-z][\w-]*)`)""")


@dataclass(frozen=True, order=True)
class Setting:
    """One option with one value."""

    name: str
    shown: str
    value: Any = field(compare=False)
    known: table.Known = field(compare=False, default_factory=table.Known)
    #: The value was read from prose or made up, so the trainer may rightly call it invalid.
    is_guess: bool = field(compare=False, default=False)

    @classmethod
    def of(cls, name: str, value: Any, known: table.Known | None = None) -> Setting:
        return cls(name, str(value), value, known or table.Known())

    def __str__(self) -> str:
        return f"{self.name}={self.shown}"


@dataclass(frozen=True)
class Field:
    """One field of a config class."""

    name: str
    type: Any
    default: Any
    metadata: Mapping[str, Any]
    #: trl declares it, and does not just inherit it from TrainingArguments.
    is_own: bool

    @property
    def help(self) -> str:
        return " ".join(str(self.metadata.get("help", "")).split())

    @property
    def is_deprecated(self) -> bool:
        return bool(_DEPRECATED.search(self.help))

    def is_a(self, kind: str) -> bool:
        """Whether its annotation allows this type. An annotation may be a string."""
        return bool(re.search(rf"\b{kind}\b", str(self.type), re.IGNORECASE))

    @property
    def plain_default(self) -> Any:
        """The default, or the one item of a list, or the value of an enum's member."""
        one = isinstance(self.default, list) and len(self.default) == 1
        value = self.default[0] if one else self.default
        return value.value if isinstance(value, enum.Enum) else value

    @property
    def declared_choices(self) -> list[Any]:
        return list(self.metadata.get("choices") or _members(self.type))

    @property
    def choices(self) -> list[Any]:
        """The values that its annotation or metadata lists, or else its help."""
        if self.declared_choices or not isinstance(self.plain_default, str):
            return self.declared_choices
        found = [match for match in _QUOTED.findall(self.help) if match[0] in ("", self.name)]
        # The values are marked as the default is. Other marks are for the names of other things.
        quoted, ticked = (list(dict.fromkeys(m[i] for m in found if m[i])) for i in (1, 2))
        if self.plain_default in ticked and self.plain_default not in quoted:
            return ticked
        return quoted if self.plain_default in quoted or "values are" in self.help else []

    def other_values(self) -> list[Any]:
        """Values that differ from the default, and that are likely to be valid."""
        default = self.plain_default
        if self.choices:
            return [choice for choice in self.choices if choice != default]
        if isinstance(default, bool) or (default is None and self.is_a("bool")):
            return [not default]
        if any(map(self.is_a, ("dict", "tuple"))) or (self.is_a("list") and default is None):
            return []
        if self.is_a("float"):
            return [default / 2 if default else 0.3]
        if self.is_a("int") and not isinstance(default, str):
            return [4 if not default or default < 0 else default // 2 if default > 2 else 4]
        return []

    def typed(self, value: Any) -> Any:
        """An option that takes only lists is given a list of one."""
        is_list = isinstance(self.default, list) and not isinstance(value, list)
        return [value] if is_list else value


def _members(annotation: Any) -> Iterator[Any]:
    if typing.get_origin(annotation) is typing.Literal:
        yield from typing.get_args(annotation)
    elif isinstance(annotation, enum.EnumMeta):
        members: Iterable[enum.Enum] = annotation
        yield from (member.value for member in members)
    else:
        for part in typing.get_args(annotation):
            yield from _members(part)


def fields_of(config: Any) -> dict[str, Field]:
    in_trl = [cls for cls in config.__mro__ if cls.__module__.partition(".")[0] == "trl"]
    own = {name for cls in in_trl for name in getattr(cls, "__annotations__", {})}
    found = {}
    for one in dataclasses.fields(config):
        factory = one.default_factory
        default = one.default if factory is dataclasses.MISSING else factory()
        if one.init:
            found[one.name] = Field(one.name, one.type, default, one.metadata, one.name in own)
    return found


class Catalogue:
    """The settings to try with one trainer of this stack."""

    def __init__(self, trainer: str) -> None:
        self.trainer, self._api = trainer, trainers.load(trainer)
        self.fields = fields_of(self._api.config)
        self.settings: list[Setting] = []
        #: The options that get no setting, with the reason.
        self.untried: dict[str, str] = {}
        for one in self.fields.values():
            if one.name in table.GENERAL:
                self._add_general(one.name, one.other_values())
            elif one.is_own:
                self._add_own(one)
        for name in table.GENERAL.keys() - self.fields.keys():
            if self._api.takes(name) or name == "evaluate_first":
                self._add_general(name, [])
        self.settings.sort()

    def _add_general(self, name: str, derived: list[Any]) -> None:
        known = table.known(self.trainer, name) or table.GENERAL[name]
        if own_loop(self.trainer) and name not in table.IN_OWN_LOOPS:
            return
        if not known.only or self.trainer in known.only:
            self.settings += [Setting.of(name, value, known) for value in known.values or derived]

    def _add_own(self, one: Field) -> None:
        known = table.known(self.trainer, one.name)
        values = (known and known.values) or one.other_values()
        if why := table.why_untried(one.name):
            self.untried[one.name] = why
        elif one.is_deprecated and (known is None or known.effect != table.NEUTRAL):
            self.untried[one.name] = "they are deprecated"
        elif not values:
            self.untried[one.name] = "no value is known for them"
        else:
            listed = one.name == "loss_type" or one.declared_choices or (known and known.values)
            for value in values:
                exact = table.known(self.trainer, one.name, value) or self._from_help(one)
                self.settings.append(Setting(one.name, str(value), value, exact, not listed))

    def _from_help(self, one: Field) -> table.Known:
        """For an option that is new to the table: what its help says that it needs.

        An effect is demanded only of a number whose help sets no condition that is not understood.
        """
        given: dict[str, Any] = {}
        for other in self.fields.values():
            if other.is_own and other is not one and not table.why_untried(other.name):
                said = re.search(rf"\b{other.name} ?= ?['\"]?(\w+)", one.help)
                if said and said[1] in ("True", "False", *other.choices):
                    given[other.name] = {"True": True, "False": False}.get(said[1], said[1])
        is_sure = one.is_a("float") and (bool(given) or not _CONDITIONAL.search(one.help))
        unsure = "its help does not say when it has an effect"
        return table.Known(effect=table.OUTPUT if is_sure else unsure, given=given)

    def options(self, row: Iterable[Setting]) -> dict[str, Any]:
        """A row as keyword arguments, with what its settings require."""
        row = sorted(row)
        required = {name: value for one in row for name, value in one.known.requires.items()}
        chosen = {one.name: one.value for one in (*self.beside(required), *row)}
        typed = {name: self.fields[name].typed for name in chosen if name in self.fields}
        return {
            name: typed[name](value) if name in typed else value for name, value in chosen.items()
        }

    def beside(self, options: Mapping[str, Any]) -> list[Setting]:
        """Those of some options that this stack has, as settings."""
        return [
            Setting.of(name, value)
            for name, value in options.items()
            if name in self.fields and not self.fields[name].is_deprecated
        ]


def part_of(option: str, parts: int) -> int:
    """A number from 1 to `parts` that depends only on the name, so it is the same on any stack."""
    return zlib.crc32(option.encode()) % parts + 1
