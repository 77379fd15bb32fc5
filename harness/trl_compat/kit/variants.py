"""How much of the fix layer a variant turns on."""

from __future__ import annotations

from trl_compat import fixes

#: No fix; all of them; and those that `fixes.apply()` turns on when it is given nothing.
NAMES = ("stock", "fixed", "default")
#: Followed by the id of a fix: that one alone.
ONLY = "only:"


def turn_on(variant: str) -> list[fixes.Status]:
    if variant == "stock":
        return []
    only = [variant.removeprefix(ONLY)] if variant.startswith(ONLY) else None
    return fixes.apply(only=only, numerics=variant != "default", quiet=True)


def includes(variant: str, fix: str, *, numerics: bool) -> bool:
    """Whether a variant has this fix on, in a stack that it applies to."""
    return variant in ("fixed", ONLY + fix) or (variant == "default" and not numerics)
