"""The stacks that the page recommends, for `templates/views/best.js`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from trl_compat.model import modes, trainers
from trl_compat.results.recommend import ranked
from trl_compat.results.record import Results

#: Only a sharded mode needs these, so a line to copy has them only for that mode.
ENGINES = sorted({mode.package for mode in modes.MODES.values() if mode.package})


def rankings(results: Results) -> dict[str, dict[str, list[str]]]:
    """For each trainer that ran, its stacks, best first: under "", and under each sharded mode."""
    ran = {(results.cases[one.case].trainer, one.mode) for one in results.results}
    present = {mode for _, mode in ran}
    groups = {"": present.intersection(modes.DEFAULT) or present}
    groups |= {mode: {mode} for mode in modes.SHARDED}
    return {
        key: {
            name: ranked(results, name, group)
            for name in trainers.NAMES
            if any((name, mode) in ran for mode in group)
        }
        for key, group in groups.items()
    }


def install_line(pins: Iterable[str]) -> str:
    wanted = (pin for pin in pins if pin.partition("==")[0] not in ENGINES)
    return shlex.join(["pip", "install", *wanted])
