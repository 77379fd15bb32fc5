"""`matrix.yaml`: named sets of stacks and cases, checked and expanded to plans offline."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from packaging.version import Version

from trl_compat.errors import BadInputError, nearest
from trl_compat.kit.cases import Case
from trl_compat.model.modes import NAMES as MODE_NAMES
from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import Plan
from trl_compat.pins.plan import check_as_of, plan_pins
from trl_compat.profiles import boundaries
from trl_compat.profiles.axes import PYTHON, axis_versions, by_package, one_version
from trl_compat.profiles.nearest import nearest_pairs
from trl_compat.profiles.yaml_nodes import Value, read_yaml
from trl_compat.releases.catalogue import Catalogue
from trl_compat.worker import variants

FORMAT = 1
#: The variant that runs each repro with its own fix and no other.
ALONE = "alone"
#: The limit for all the grids of a file, before `exclude`. That many would take days to run.
MAX_STACKS = 10_000

_FILE_KEYS = ("version", "default", "profiles")
_PROFILE_KEYS = (
    "description",
    "python",
    "as_of",
    "axes",
    "exclude",
    "nearest",
    "include",
    "hold",
    "cases",
    "boundaries",
    "witnesses",
    "variants",
    "modes",
    "repros",
)


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    plans: tuple[Plan, ...]
    #: Case ids or globs. Empty means every case.
    cases: tuple[str, ...]
    #: Empty means stock and fixed.
    variants: tuple[str, ...] = ()
    #: For a profile of boundaries: the plans around one repro's range. Then `plans` is empty.
    around: Callable[[Case], list[Plan]] | None = None
    #: Ids or globs of the contracts that run beside each repro there, for its trainer.
    witnesses: tuple[str, ...] = ()
    #: Empty means the default ones.
    modes: tuple[str, ...] = ()
    #: Each repro also runs on the last of the stacks that is inside its range.
    repros_once: bool = False


@dataclass(frozen=True)
class Matrix:
    default: str
    profiles: Mapping[str, Profile]

    def profile(self, name: str | None = None) -> Profile:
        name = self.default if name is None else name
        if name not in self.profiles:
            raise BadInputError(_no_such_profile(name, self.profiles))
        return self.profiles[name]


def load_matrix(path: Path, *, case_ids: Collection[str] | None, catalogue: Catalogue) -> Matrix:
    """Check and expand every profile. With `case_ids=None`, case ids are not checked."""
    root = read_yaml(path)
    # Before the keys are checked, since a newer format will have keys that this one lacks.
    _check_format(root)
    fields = root.mapping("", _FILE_KEYS)
    listed = fields["profiles"].mapping("quick: ...") if "profiles" in fields else {}
    if not listed:
        raise fields.get("profiles", root).error("There are no profiles. Add one under 'profiles'.")
    expander = _Expander(catalogue, case_ids)
    profiles = {name: expander.profile(value) for name, value in listed.items()}
    default = fields["default"].text("quick") if "default" in fields else next(iter(profiles))
    if default not in profiles:
        raise fields["default"].error(_no_such_profile(default, profiles))
    return Matrix(default, profiles)


def _check_format(root: Value) -> None:
    fields = root.mapping(f"version: {FORMAT}")
    if "version" not in fields:
        root.mapping("", _FILE_KEYS)
        raise root.error(f"The format is not stated. Begin the file with 'version: {FORMAT}'.")
    text = fields["version"].text(str(FORMAT))
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text) > FORMAT:
        raise fields["version"].error(
            f"The file has format {text}, and this trl-compat reads {FORMAT}. Upgrade trl-compat."
        )
    if text != str(FORMAT):
        raise fields["version"].error(f"Unknown format '{text}'. Write 'version: {FORMAT}'.")


def _no_such_profile(name: str, names: Collection[str]) -> str:
    offer = nearest(name.lower(), names)
    return f"There is no profile '{name}'. {offer} There are: {', '.join(names)}."


class _Expander:
    def __init__(self, catalogue: Catalogue, case_ids: Collection[str] | None) -> None:
        self._catalogue = catalogue
        self._case_ids = case_ids
        self._stacks = 0

    def profile(self, value: Value) -> Profile:
        name = value.key
        fields = value.mapping("include: [{trl: 0.9.6}]", _PROFILE_KEYS)
        shared = {}
        if PYTHON in fields:
            shared[PYTHON] = one_version(PYTHON, fields[PYTHON], self._catalogue)
        if "as_of" in fields:
            shared["as_of"] = _as_of(fields["as_of"])
        held = self._held(fields.get("hold"))
        around = self._around(value, fields, shared, held)
        plans: dict[str, Plan] = {}
        for in_grid, stacks in ((True, self._grid(fields)), (False, self._included(fields))):
            for stack in stacks:
                if PYTHON not in shared | stack:
                    raise value.key_error(f"Profile '{name}' has no Python. Add 'python: 3.11'.")
                plan = self._plan(shared | stack, held, in_grid)
                # `include` overrides the grid's copy of a stack, which is allowed not to resolve.
                plans[plan.id] = plan
        if not plans and not around:
            cure = "Exclude less." if "exclude" in fields else "Give it 'axes' or 'include'."
            raise value.key_error(f"Profile '{name}' has no stacks. {cure}")
        about = fields.get("description")
        described = about.text("a sentence") if about and not about.is_empty else ""
        cases, witnesses = self._cases(fields.get("cases")), self._cases(fields.get("witnesses"))
        chosen = _names(fields.get("variants"), "variant", (*variants.NAMES, ALONE))
        modes = _names(fields.get("modes"), "mode", MODE_NAMES)
        once = "repros" in fields
        if once and fields["repros"].text("once") != "once":
            raise fields["repros"].error("Write 'repros: once', or name repros under 'cases'.")
        return Profile(
            name, described, tuple(plans.values()), cases, chosen, around, witnesses, modes, once
        )

    def _around(
        self,
        profile: Value,
        fields: Mapping[str, Value],
        shared: dict[str, str],
        held: Mapping[str, list[str]],
    ) -> Callable[[Case], list[Plan]] | None:
        if "boundaries" not in fields:
            if "witnesses" in fields:
                raise fields["witnesses"].key_error("'witnesses' goes with 'boundaries'.")
            return None
        for key in sorted({"axes", "include", "exclude", "nearest"} & fields.keys()):
            raise fields[key].key_error(f"'boundaries' chooses the stacks. Remove '{key}'.")
        if PYTHON not in shared:
            raise profile.key_error(f"Profile '{profile.key}' has no Python. Add 'python: 3.11'.")
        listed = by_package(fields["boundaries"], 'trl: ">=0.7.7"', self._catalogue)
        scope = {name: axis_versions(name, axis, self._catalogue) for name, axis in listed.items()}

        def around(case: Case) -> list[Plan]:
            found = boundaries.around(case, scope, self._catalogue)
            # As in a grid, a stack may fail to resolve: upstream's bounds often forbid it.
            return [self._plan(shared | pins, held, in_grid=True) for pins in found]

        return around

    def _grid(self, fields: Mapping[str, Value]) -> Iterator[dict[str, str]]:
        listed = {}
        if "axes" in fields:
            listed = by_package(fields["axes"], "trl: [0.9.6]", self._catalogue, also=(PYTHON,))
        axes = {name: axis_versions(name, axis, self._catalogue) for name, axis in listed.items()}
        rules = fields["exclude"].items() if "exclude" in fields else []
        excluded = [self._exclusion(rule, axes) for rule in rules]
        count = _count_of_nearest(fields.get("nearest"), axes)
        if not axes:
            return
        if set(axes) == {PYTHON}:
            raise fields["axes"].key_error("The axes name no package. Add one, such as 'trl'.")
        self._stacks += math.prod(map(len, axes.values()))
        if self._stacks > MAX_STACKS:
            sizes = " x ".join(f"{len(versions)} {name}" for name, versions in axes.items())
            raise fields["axes"].key_error(
                f"These axes ({sizes}) take the file to {self._stacks} stacks, and the limit is "
                f"{MAX_STACKS}. Narrow the ranges, or use 'pick: last-patch'."
            )
        every = (dict(zip(axes, one, strict=True)) for one in itertools.product(*axes.values()))
        left = (stack for stack in every if not any(ranges.hold(stack) for ranges in excluded))
        yield from nearest_pairs(left, count, self._catalogue) if count else left

    def _exclusion(self, rule: Value, axes: Collection[str]) -> Ranges:
        text = rule.text('"trl<0.8 transformers>=4.45"')
        try:
            ranges = Ranges(
                re.sub(r"\s*([<>=!~]=|[<>,])\s*", r"\1", text.lower().replace("_", "-"))
            )
        except ValueError as error:
            raise rule.error(str(error)) from None
        for bounds in ranges.alternatives:
            for name, allowed in bounds.items():
                if name not in axes:
                    raise rule.error(
                        f"'{name}' is not an axis, so this excludes nothing. {nearest(name, axes)}"
                    )
                for bound in allowed:
                    if bound.operator == "==" and "*" not in bound.version:
                        one_version(name, rule, self._catalogue, bound.version)
        return ranges

    def _included(self, fields: Mapping[str, Value]) -> Iterator[dict[str, str]]:
        example = "{trl: 0.9.6, transformers: 4.42.3}"
        not_packages = (PYTHON, "as_of")
        for item in fields["include"].items() if "include" in fields else []:
            entries = by_package(item, example, self._catalogue, also=not_packages)
            if entries.keys() <= set(not_packages):
                raise item.error(f"This stack pins no package. Write one like {example}.")
            yield {
                name: _as_of(entry)
                if name == "as_of"
                else one_version(name, entry, self._catalogue)
                for name, entry in entries.items()
            }

    def _held(self, hold: Value | None) -> dict[str, list[str]]:
        """The versions that `hold` allows for each package, newest first."""
        listed = by_package(hold, "torch: [2.3.1, 2.5.1]", self._catalogue) if hold else {}
        return {
            name: sorted(axis_versions(name, builds, self._catalogue), key=Version, reverse=True)
            for name, builds in listed.items()
        }

    def _plan(self, stack: dict[str, str], held: Mapping[str, list[str]], in_grid: bool) -> Plan:
        python, as_of = stack.pop(PYTHON), stack.pop("as_of", "pins")
        pins = [f"{name}=={version}" for name, version in stack.items()]
        plan = plan_pins(pins, python=python, as_of=as_of, catalogue=self._catalogue)
        holds = []
        for name in sorted(held.keys() - stack.keys()):
            for version in held[name]:
                release = self._catalogue.find(name, version)
                if release and release.uploaded < plan.as_of and release.supports(python):
                    holds.append(f"{name}=={version}")
                    break
        return msgspec.structs.replace(plan, held=tuple(holds), in_grid=in_grid)

    def _cases(self, listed: Value | None) -> tuple[str, ...]:
        if listed is None:
            return ()
        patterns = {item.text("dpo-wandb-pickle or sft-*"): item for item in listed.items()}
        if not patterns:
            raise listed.key_error(f"'{listed.key}' is empty. Name some, or leave it out.")
        known = self._case_ids
        for pattern, item in patterns.items():
            if known is not None and not any(fnmatchcase(case, pattern) for case in known):
                raise item.error(f"No case matches '{pattern}'. {nearest(pattern, known)}")
        return tuple(patterns)


def _count_of_nearest(value: Value | None, axes: Collection[str]) -> int:
    if value is None:
        return 0
    if len(axes) != 2 or PYTHON in axes:
        raise value.key_error("'nearest' pairs two packages. Give 'axes' just two.")
    text = value.text("8")
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise value.error(f"'{text}' is not a number of releases. Write one like 'nearest: 8'.")
    return int(text)


def _names(listed: Value | None, kind: str, known: Sequence[str]) -> tuple[str, ...]:
    items = {item.text(known[0]): item for item in listed.items()} if listed else {}
    for name, item in items.items():
        if name not in known:
            raise item.error(f"No {kind} is called '{name}'. {nearest(name, known)}")
    return tuple(items)


def _as_of(value: Value) -> str:
    return value.checked(check_as_of, value.text("2024-01-15"))
