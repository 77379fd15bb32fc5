"""The sample of bugs, its three parts, and the stacks on both sides of each fix."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from trl_compat.errors import BadInputError, nearest
from trl_compat.files.toml_file import parse_toml
from trl_compat.model.modes import Mode
from trl_compat.model.stack import Plan

FOLDER = Path(__file__).parent
HALVES = ("open", "set-aside", "second-draw")


class Companions(NamedTuple):
    """All of a stack but trl. Few sets serve many bugs, so that they share stacks and results."""

    pins: str
    #: The date for every other package, the same on both sides of a fix.
    day: str
    include: tuple[str, ...] = ()


_4_51 = "transformers==4.51.3 accelerate==1.6.0 peft==0.15.2 torch==2.7.1"
_4_53 = "transformers==4.53.3 accelerate==1.6.0 peft==0.16.0 torch==2.7.1"
_4_56 = "transformers==4.56.2 accelerate==1.10.0 peft==0.17.1 datasets==4.1.1 torch==2.7.1"
_4_57 = "transformers==4.57.6 accelerate==1.12.0 peft==0.18.1 datasets==4.5.0 torch==2.10.0"
_5_2 = "transformers==5.2.0 accelerate==1.12.0 peft==0.18.1 datasets==4.5.0 torch==2.10.0"
COMPANIONS = {
    # trl stopped requiring rich in 0.18, which would leave it on one side only.
    "transformers 4.51": Companions(f"{_4_51} datasets==3.6.0", "2025-07-10", ("rich",)),
    "transformers 4.51, datasets 4": Companions(f"{_4_51} datasets==4.0.0", "2025-07-10"),
    "transformers 4.53": Companions(f"{_4_53} datasets==3.6.0", "2025-07-30"),
    "transformers 4.56": Companions(_4_56, "2025-10-20"),
    "transformers 4.57": Companions(_4_57, "2026-02-20"),
    "transformers 4.57, bitsandbytes": Companions(_4_57, "2026-02-20", ("bitsandbytes",)),
    # GRPO needs jmespath to read tool calls.
    "transformers 5.2": Companions(_5_2, "2026-03-21", ("jmespath",)),
}


class Bug(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    #: The fix, in huggingface/trl.
    pull_request: int
    summary: str
    #: Whose contracts are run. A trainer that no contract covers is named all the same.
    trainers: tuple[str, ...]
    mode: Mode
    #: The last release of trl with the bug, and the first without.
    before: str
    after: str
    #: A key of `COMPANIONS`.
    beside: str
    silent: bool
    needs: tuple[str, ...]
    #: The repro that covered it when the sample was drawn, if one did.
    repro: str
    #: The label: globs for the contracts that show this bug, and a regular expression for their
    #: failure. A crash has its error from the start. A silent bug has no label until one of its
    #: flips is read and found to be due to it: then name that contract and its broken invariant.
    cases: tuple[str, ...]
    reason: str
    #: Globs for the contracts that come nearest to it, chosen once the contracts were written.
    #: Without them all are run.
    likely: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.beside not in COMPANIONS:
            raise ValueError(f"`beside` of {self.id} is not one of {list(COMPANIONS)}")
        if bool(self.cases) != bool(self.reason):
            raise ValueError(f"The label of {self.id} needs both `cases` and `reason`")
        try:
            matches_anything = self.reason and re.search(self.reason, "\n")
        except re.error as error:
            raise ValueError(f"`reason` of {self.id} is no regular expression: {error}") from None
        if matches_anything:
            raise ValueError(f"`reason` of {self.id} matches any failure")

    def plan(self, trl: str) -> Plan:
        pins, day, include = COMPANIONS[self.beside]
        moment = f"{day}T00:00:00Z"
        return Plan((f"trl=={trl}", *pins.split()), "3.11", moment, moment, include=include)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    bug: list[Bug]


def read(file: Path) -> list[Bug]:
    return parse_toml(file.read_text(), file, _File).bug


def load(halves: Sequence[str] = HALVES, ids: Sequence[str] = ()) -> dict[str, list[Bug]]:
    """The bugs of those halves, by half. With ids, only the bugs that have one of them."""
    found = {half: read(FOLDER / f"{half}.toml") for half in halves}
    known = [bug.id for bugs in found.values() for bug in bugs]
    for id in ids:
        if id not in known:
            # A typing error must not give away a bug that is set aside.
            hint = nearest(id, [bug.id for bug in found["open"]]) if "open" in found else ""
            raise BadInputError(f"No bug in {' or '.join(halves)} is called '{id}'. {hint}".strip())
    chosen = {half: [b for b in bugs if not ids or b.id in ids] for half, bugs in found.items()}
    return {half: bugs for half, bugs in chosen.items() if bugs}


def draw(candidates: Iterable[int]) -> dict[str, set[int]]:
    """The pull requests of each half: the first 40 in one hash order, split by another.

    The second draw is the next 20.
    """

    def ordered(salt: str, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=lambda n: hashlib.sha256(f"{salt} {n}".encode()).digest())

    in_order = ordered("sample", candidates)
    sample = ordered("half", in_order[:40])
    return dict(zip(HALVES, map(set, (sample[:20], sample[20:], in_order[40:60])), strict=True))
