"""Declaring repros and contracts."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from trl_compat.kit import trainers
from trl_compat.kit.needs import Need, lacks_to_build
from trl_compat.kit.signatures import Signature
from trl_compat.model import families
from trl_compat.model.modes import ALWAYS_TRIED, DEVICES, MODES, SHARDED, SINGLE
from trl_compat.model.ranges import Ranges
from trl_compat.model.trainers import TRAINERS

Test = TypeVar("Test", bound=Callable[..., None])

#: For `not_in`, where a contract has nothing to do with how ranks share the work.
ONE_PROCESS = {"ddp": "The `ranks` contracts tie several ranks to one process."}
#: For `contract`, where it is about DeepSpeed and FSDP alone.
SHARDED_ONLY: dict[str, Any] = {
    "sharded": True,
    "not_in": dict.fromkeys(ALWAYS_TRIED, "Other contracts cover this where nothing is sharded."),
}
#: The contracts that a default run tries on the rare trainers too.
BASICS = ("imports", "trains", "saves", "resume", "evaluates", "lora", "ranks")
_WITH_THE_RARE = (trainers.ALL, trainers.ALL_OFFLINE, trainers.ALL_ONLINE)


@dataclass(frozen=True)
class NoControl:
    """Says why a repro has no trigger to remove."""

    reason: str


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    summary: str
    file: Path
    trainer: str = ""
    needs: tuple[Need, ...] = ()
    #: A mode that makes no sense for this case, and why.
    not_in: Mapping[str, str] = field(default_factory=dict)
    #: The number of torch threads.
    threads: int = 1
    #: Needs an interpreter that has imported nothing.
    fresh: bool = False
    #: Keyword arguments for the test function.
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # The rest is for repros.
    report: str = ""
    strikes: Ranges = field(default_factory=lambda: Ranges(""))
    #: `strikes` is empty until `discovery.with_range` takes it from the fix of the same id.
    strikes_from_fix: bool = False
    strikes_in: tuple[str, ...] = ALWAYS_TRIED
    signature: Signature | None = None
    #: Keyword arguments that remove the trigger.
    control: Mapping[str, Any] | None = None
    #: The other trainers that the same bug strikes.
    also: tuple[str, ...] = ()
    #: Extra pins for its boundary stacks, where the versions resolved by date would hide the bug.
    beside: tuple[str, ...] = ()
    #: Why no patch can cure it soundly, and the pin that avoids it.
    no_fix: str = ""
    #: The devices on which a user's job is struck. The repro itself may show the bug on others.
    strikes_on: tuple[str, ...] = DEVICES
    #: The modes beyond `single` and `ddp` in which the bug was seen not to strike.
    clear_in: tuple[str, ...] = ()
    #: A job is struck only if it turns on one of these options of its trainer.
    only_with: tuple[str, ...] = ()
    #: The kind of model that `tiny` builds.
    family: str = families.DEFAULT
    #: It runs only with `--thorough`, or where `--case` or a profile names it.
    thorough: bool = False
    #: A contract runs under DeepSpeed and FSDP only with this. A repro does if it runs under DDP.
    sharded: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.id):
            raise ValueError(f"The id '{self.id}' is not kebab-case. Write one like 'dpo-resume'.")
        for name in filter(None, (self.trainer, *self.also)):
            if name not in trainers.ALL:
                raise ValueError(f"'{name}' is not one of {', '.join(trainers.ALL)}.")
        for pin in self.beside:
            if not re.fullmatch(r"[a-z][a-z0-9-]*==[0-9][\w.]*", pin):
                raise ValueError(f"`beside` takes exact pins such as 'trl==0.9.6', not '{pin}'.")
        if not {*self.not_in, *self.strikes_in, *self.clear_in} <= set(MODES) or not self.modes:
            known = " or ".join(map(repr, MODES))
            raise ValueError(f"A mode is {known}, and a case runs in at least one.")
        if self.family not in families.FAMILIES:
            raise ValueError(f"'{self.family}' is not one of {', '.join(families.FAMILIES)}.")
        if not self.strikes_on or not set(self.strikes_on) <= set(DEVICES):
            raise ValueError('`strikes_on` lists devices. Write ["cpu"] or ["cuda"].')

    @property
    def modes(self) -> tuple[str, ...]:
        return tuple(mode for mode in MODES if not self.why_not_in(mode))

    def why_not_in(self, mode: str) -> str:
        """Why the case does not run in a mode, or nothing if it does."""
        if mode in self.not_in:
            return self.not_in[mode] or "It is declared not to."
        if mode not in SHARDED or self.sharded or (mode in self.strikes_in and self.signature):
            return ""
        if not self.signature:
            return "It is not declared with sharded=True."
        if mode in _of_other_engines(self.strikes_in):
            return "Its bug is in the code for another engine."
        return self.why_not_in("ddp") if self.trainer else "It builds no trainer."

    def concerns(self, trainer: str) -> bool:
        """A case of no trainer concerns them all."""
        return not self.trainer or trainer in (self.trainer, *self.also)

    def unmet_need(self) -> str:
        """What this interpreter's stack lacks for the case, or nothing."""
        if self.trainer and trainers.home(self.trainer) is None:
            return f"this trl has no {self.trainer} trainer"
        unmet = filter(None, (need.unmet(self.trainer) for need in self.needs))
        return lacks_to_build(self.trainer, self.family) or next(unmet, "")


def _of_other_engines(strikes_in: Collection[str]) -> tuple[str, ...]:
    """For a bug that strikes under an engine alone, the modes of the other engines."""
    engines = {MODES[mode].engine for mode in strikes_in if mode in MODES}
    return () if "" in engines else tuple(m for m in SHARDED if MODES[m].engine not in engines)


def cases_of(test: object) -> tuple[Case, ...]:
    return tuple(getattr(test, "trl_compat_cases", ()))


def repro(
    id: str,
    *,
    report: str,
    signature: Signature,
    control: Mapping[str, Any] | NoControl,
    strikes: str | None = None,
    trainer: str = "",
    strikes_in: Sequence[str] = ALWAYS_TRIED,
    needs: Sequence[Need] = (),
    not_in: Mapping[str, str] | None = None,
    threads: int = 1,
    fresh: bool = False,
    also: Sequence[str] = (),
    beside: str = "",
    no_fix: str = "",
    strikes_on: Sequence[str] = DEVICES,
    clear_in: Sequence[str] = (),
    only_with: Sequence[str] = (),
    family: str = families.DEFAULT,
) -> Callable[[Test], Test]:
    """Declare a test as the repro of one reported bug. The file's docstring is its summary.

    `strikes` gives the versions that have the bug. It defaults to the `when` of the fix that has
    the same id, so only a repro with no fix needs it.
    """

    def declare(test: Test) -> Test:
        if not isinstance(control, NoControl):
            _check_control(test, control)
        elif not signature.names_a_frame:
            raise ValueError("A repro with no control must name the frame: give `at=`.")
        case = Case(
            id,
            _first_paragraph(test.__globals__.get("__doc__")),
            Path(inspect.getfile(test)),
            trainer=trainer,
            needs=tuple(needs),
            not_in=not_in or {},
            threads=threads,
            fresh=fresh,
            report=_address(report),
            strikes=Ranges(strikes or ""),
            strikes_from_fix=strikes is None,
            strikes_in=tuple(strikes_in),
            signature=signature,
            control=None if isinstance(control, NoControl) else control,
            also=tuple(also),
            beside=tuple(beside.split()),
            no_fix=no_fix,
            strikes_on=tuple(dict.fromkeys(strikes_on)),
            clear_in=tuple(dict.fromkeys((*clear_in, *_of_other_engines(strikes_in)))),
            only_with=tuple(only_with),
            family=family,
        )
        return _attach(test, [case])

    return declare


def contract(
    name: str,
    *,
    trainers: Sequence[str] = trainers.NAMES,
    exempt: Mapping[str, str] | None = None,
    needs: Sequence[Need] = (),
    needs_of: Mapping[str, Sequence[Need]] | None = None,
    not_in: Mapping[str, str] | None = None,
    fresh: bool = False,
    family: str = families.DEFAULT,
    thorough: bool = False,
    sharded: bool = False,
    **arguments: Any,
) -> Callable[[Test], Test]:
    """Declare a test as the case `TRAINER-name` of each trainer. Its docstring is the summary.

    `exempt` names the trainers that by design do not promise this, each with the reason.
    `needs_of` adds needs for single trainers. A `thorough` case is left out of a default run.
    A `sharded` one runs under DeepSpeed and FSDP too. Other keywords are passed to the test.

    `ALL`, `ALL_OFFLINE` and `ALL_ONLINE` bring in the rare trainers, whose cases are not sharded.
    Beyond the `BASICS` they are thorough, and in one process unless the contract is about several.
    """

    def is_rare(trainer: str) -> bool:
        return tuple(trainers) in _WITH_THE_RARE and TRAINERS[trainer].rare

    def is_extra(trainer: str) -> bool:
        return is_rare(trainer) and name not in BASICS

    modes_left_out = not_in or {}
    fewer_modes = modes_left_out if SINGLE in modes_left_out else {**ONE_PROCESS, **modes_left_out}

    def declare(test: Test) -> Test:
        summary = _first_paragraph(test.__doc__)
        if arguments:
            summary += f" ({', '.join(f'{key}={value}' for key, value in arguments.items())})"
        cases = [
            Case(
                f"{trainer}-{name}",
                summary,
                Path(inspect.getfile(test)),
                trainer=trainer,
                needs=(*(needs_of or {}).get(trainer, ()), *needs),
                not_in=fewer_modes if is_extra(trainer) else modes_left_out,
                fresh=fresh,
                arguments=arguments,
                family=family,
                thorough=thorough or is_extra(trainer),
                sharded=sharded and not is_rare(trainer),
            )
            for trainer in trainers
            if trainer not in (exempt or {})
        ]
        return _attach(test, cases)

    return declare


def _attach(test: Test, cases: Sequence[Case]) -> Test:
    test.trl_compat_cases = (*cases, *cases_of(test))  # type: ignore[attr-defined]
    return test


def _check_control(test: Callable[..., None], control: Mapping[str, Any]) -> None:
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(test).parameters.items()
        if parameter.default is not parameter.empty
    }
    if not set(control) <= set(defaults) or all(defaults[k] == v for k, v in control.items()):
        raise ValueError(
            "`control` must change a parameter of the test, whose default is the trigger."
        )


def _address(report: str) -> str:
    short = re.fullmatch(r"([\w.-]+/[\w.-]+)#(\d+)", report)
    if short:
        return f"https://github.com/{short[1]}/issues/{short[2]}"
    if not report.startswith("https://"):
        raise ValueError("`report` is an https address, or a form like 'huggingface/trl#1216'.")
    return report


def _first_paragraph(docstring: str | None) -> str:
    return " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())
