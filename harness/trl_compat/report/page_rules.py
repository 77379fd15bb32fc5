"""Python's rules as lookup tables, so that the page's script holds no copy of them."""

from __future__ import annotations

from typing import get_args

from trl_compat.model import families, modes
from trl_compat.model.outcomes import FAILED, OUTCOMES
from trl_compat.model.stack import CORE
from trl_compat.model.trainers import TRAINERS
from trl_compat.report import overview
from trl_compat.report.grid import Grid
from trl_compat.results import compare
from trl_compat.results.record import Results
from trl_compat.results.rerun_command import REPLAY_OPTIONS, replay_option, replay_start
from trl_compat.worker import variants

_VARIANTS = {
    "stock": "without fixes",
    "default": "with the default fixes",
    "fixed": "with all fixes",
}


def choices() -> dict[str, list[tuple[str, str]]]:
    """What the first screen offers, measured or not. The first of each is chosen at the start."""
    usual = " or ".join(modes.DEFAULT)
    return {
        "trainer": [("", "Any trainer"), *((name, one.stem) for name, one in TRAINERS.items())],
        "mode": [("", usual), *((name, one.label) for name, one in modes.MODES.items())],
        "device": [("", "any"), *((name, name.upper()) for name in modes.DEVICES)],
        "family": [("", "any"), *((name, name) for name in families.FAMILIES)],
        "variant": [("stock", "none"), ("default", "the default ones"), ("fixed", "all")],
    }


def for_grid(grid: Grid) -> dict[str, object]:
    versions = {grid.version(stack, name) for stack in grid.stacks for name in overview.AXES}
    releases = overview.newest_first([*versions, *map(overview.minor, versions)])
    return {
        "outcomes": {
            name: outcome._asdict() | {"failed": name in FAILED}
            for name, outcome in OUTCOMES.items()
        },
        "variants": [name for name in grid.variants if name in variants.NAMES],
        "variantNames": _VARIANTS,
        "core": CORE,
        "trainers": {
            name: {
                "stem": one.stem,
                "releases": one.releases.specifiers,
                "range": str(one.releases),
                "rare": one.rare,
            }
            for name, one in TRAINERS.items()
        },
        "modes": {name: mode.label for name, mode in modes.MODES.items()},
        "engines": {name: mode.package for name, mode in modes.MODES.items() if mode.package},
        "defaultModes": modes.DEFAULT,
        "defaultFamily": families.DEFAULT,
        "releases": [(version, overview.minor(version)) for version in releases],
        "levels": [level._asdict() for level in overview.LEVELS],
        "inferredLevel": overview.INFERRED._asdict(),
        "heats": overview.HEATS,
        "certainties": overview.CERTAINTIES,
        "unmeasured": overview.UNMEASURED,
        "enoughCases": overview.ENOUGH_CASES,
        "mostColumns": overview.MOST_COLUMNS,
    }


def for_comparison(grid: Grid) -> dict[str, object]:
    # Any two stacks may have few cases in common, so `could-not-tell` comes later than in a gate.
    changes = [change for change in get_args(compare.Change) if change != "could-not-tell"]
    changes.insert(changes.index("new"), "could-not-tell")
    return {
        "changes": changes,
        "newlyBroken": sorted(compare.NEWLY_BROKEN),
        "changeOf": {
            old: {
                new: [compare.change_of(old, new, differ=differ) for differ in (False, True)]
                for new in OUTCOMES
            }
            for old in OUTCOMES
        },
        "absolute": compare.ABSOLUTE,
        "relative": {case: compare.relative_tolerance(case) for case in grid.cases},
        "exact": sorted(compare.EXACT),
        "ignored": sorted(compare.IGNORED),
    }


def for_replay(results: Results, source: str) -> dict[str, object]:
    """The start of a replay command, and each value of each option as it is quoted there."""
    used = {name: {getattr(row, name) for row in results.results} for name in REPLAY_OPTIONS}
    return {
        "start": replay_start(source),
        "options": {
            name: {value: replay_option(name, value) for value in sorted(values)}
            for name, values in used.items()
        },
    }
