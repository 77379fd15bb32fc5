"""How much of the fix layer a variant turns on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from trl_compat import fixes
from trl_compat.kit.corpus import OWN, fix_folders

#: No fix; all of them; and those that `fixes.apply()` turns on when it is given nothing.
NAMES = ("stock", "fixed", "default")
#: Followed by the id of a fix: that one alone.
ONLY = "only:"


def turn_on(variant: str, own: Sequence[str] | None = None) -> list[fixes.Status]:
    if variant == "stock":
        return []
    only = [variant.removeprefix(ONLY)] if variant.startswith(ONLY) else None
    folders = _copied_into_the_stack() if own is None else own
    return fixes.apply(only=only, numerics=variant != "default", own=folders, quiet=True)


def _copied_into_the_stack() -> list[Path]:
    copies = sorted(Path(__file__).parents[2].glob(f"{OWN}*"))
    return [folder for copy in copies for folder in fix_folders(copy)]


def includes(variant: str, fix: str, *, numerics: bool) -> bool:
    """Whether a variant has this fix on, in a stack that it applies to."""
    return variant in ("fixed", ONLY + fix) or (variant == "default" and not numerics)
