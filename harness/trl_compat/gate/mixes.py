"""Partly upgraded stacks, in which each package is at either its old or its new version."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trl_compat.gate.trials import Trials
from trl_compat.gate.upgrade import PYTHON, Side, Upgrade
from trl_compat.index import sources
from trl_compat.model.stack import Plan, Stack
from trl_compat.stacks.environment import environment
from trl_compat.stacks.installed import distributions

#: What each package of a stack requires.
Requirements = dict[str, list[Requirement]]


@dataclass(frozen=True)
class Mixes:
    upgrade: Upgrade
    old_requires: Requirements
    new_requires: Requirements

    @classmethod
    def of(cls, upgrade: Upgrade, trials: Trials) -> Mixes:
        uv = trials.options.uv(trials.cache)
        cpu_only = trials.options.may_lack_cuda(upgrade.new.plan, trials.case_set)
        found = []
        for stack in map(_stack, (upgrade.old, upgrade.new)):
            with environment(stack, uv, cpu_only=cpu_only) as python:
                found.append(_requirements(python.parent.parent, stack.python))
        return cls(upgrade, *found)

    def needed(self, names: Iterable[str]) -> frozenset[str]:
        """Those packages, and the fewest that must take their new version beside them."""
        changed = {move.name for move in self.upgrade.moves}
        moved = set(names)
        while more := (set(self._unmet(moved)) & changed) - moved:
            moved |= more
        return frozenset(moved)

    def plan(self, moved: frozenset[str]) -> Plan:
        """The plan of a mix. The resolver still checks it, and adds what an extra needs."""
        old, new = self.upgrade.old, self.upgrade.new
        pins = []
        # The upgraded packages come first, since progress lines name a plan by its first pins.
        for name in sorted(self._versions(moved), key=lambda name: name not in moved):
            side = new if name in moved else old
            stack, given = _stack(side), side.pins.get(name)
            if name not in stack.sources:
                pins.append(f"{name}=={stack.packages[name]}")
            elif given and given.url and not sources.commit(stack.sources[name]):
                pins.append(given.line)  # It has the credentials, which the stack has not.
            else:
                pins.append(f"{name} @ {sources.location(stack.sources[name])}")
        latest = max(old.plan.as_of, new.plan.as_of, old.plan.pins_date, new.plan.pins_date)
        python = (new if PYTHON in moved else old).plan.python
        return msgspec.structs.replace(
            new.plan, pins=tuple(pins), python=python, as_of=latest, pins_date=latest
        )

    def _versions(self, moved: Iterable[str]) -> dict[str, str]:
        old, new = (_stack(side).packages for side in (self.upgrade.old, self.upgrade.new))
        versions = old | {name: new.get(name, "") for name in moved}
        return {name: version for name, version in versions.items() if version}

    def _unmet(self, moved: set[str]) -> Iterator[str]:
        """For each unmet requirement, the dependency or dependent still at its old version."""
        versions = self._versions(moved)
        for name in versions:
            for wanted in (self.new_requires if name in moved else self.old_requires).get(name, ()):
                other = canonicalize_name(wanted.name)
                if other not in versions or not wanted.specifier.contains(versions[other], True):
                    yield other if name in moved else name


def _stack(side: Side) -> Stack:
    assert side.stack is not None, "only two stacks that resolve can be mixed"
    return side.stack


def _requirements(folder: Path, python: str) -> Requirements:
    minor = ".".join(python.split(".")[:2])
    where = {"extra": "", "python_version": minor, "python_full_version": python}
    found: Requirements = {}
    for distribution in distributions(folder):
        for line in PathDistribution(distribution.info).requires or ():
            with contextlib.suppress(InvalidRequirement):  # Old wheels break today's grammar.
                wanted = Requirement(line)
                if wanted.marker is None or wanted.marker.evaluate(where):
                    found.setdefault(distribution.name, []).append(wanted)
    return found
