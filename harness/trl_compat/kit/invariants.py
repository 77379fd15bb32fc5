"""Assertions that name an invariant, and report what was expected and what was observed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from trl_compat.model.evidence import Violation

Logs = Sequence[Mapping[str, float]]


class InvariantError(AssertionError):
    def __init__(self, violation: Violation) -> None:
        within = f" (tolerance {violation.tolerance:g})" if violation.tolerance else ""
        super().__init__(
            f"{violation.invariant}: expected {violation.expected}, "
            f"observed {violation.observed}{within}"
        )
        self.violation = violation

    def __reduce__(self) -> tuple[Any, ...]:
        return InvariantError, (self.violation,), vars(self)


def holds(invariant: str, condition: object, *, expected: object, observed: object) -> None:
    if not condition:
        raise InvariantError(Violation(invariant, _brief(expected), _brief(observed)))


def equal(invariant: str, observed: object, expected: object) -> None:
    holds(invariant, observed == expected, expected=expected, observed=observed)


def close(invariant: str, observed: Any, expected: Any, tolerance: float) -> None:
    """Two numbers or vectors are at most `tolerance` apart, relative to the expected one's norm."""
    import torch

    seen, wanted = (
        torch.as_tensor(value, dtype=torch.float64).detach().cpu().flatten()
        for value in (observed, expected)
    )
    holds(invariant, len(seen) == len(wanted) > 0, expected=_show(wanted), observed=_show(seen))
    distance, scale = float((seen - wanted).norm()), float(wanted.norm())
    if not distance <= tolerance * scale:  # Written so that NaN fails.
        off = f", off by {distance / scale:.3g} of the expected" if scale else ""
        raise InvariantError(Violation(invariant, _show(wanted), _show(seen) + off, tolerance))


def accumulated(update: Any, at_once: Any, tolerance: float) -> None:
    """An update that was accumulated over batches is the one that was made at once.

    One that is much smaller breaks an invariant of its own, since it has other causes.
    """
    size, due = float(update.norm()), float(at_once.norm())
    shrunk = size < 0.75 * due  # Dividing by the steps once too often gives about a half, or less.
    holds("accumulation does not shrink the update", not shrunk, expected=due, observed=size)
    close("accumulation gives the same update", update, at_once, tolerance)


def same_metrics(invariant: str, observed: Logs, expected: Logs) -> None:
    """As many steps were logged, with the same names."""
    equal(invariant, len(observed), len(expected))
    for seen, due in zip(observed, expected):
        equal(invariant, sorted(seen.keys() - due.keys()), sorted(due.keys() - seen.keys()))


def same_logs(invariant: str, observed: Logs, expected: Logs) -> None:
    """Each step has the same metrics, with the same values to the four decimals of a log."""
    same_metrics(invariant, observed, expected)
    for seen, due in zip(observed, expected):
        for name in sorted(due):
            near = math.isclose(seen[name], due[name], rel_tol=1e-3, abs_tol=2e-4)
            same = near or str(seen[name]) == str(due[name])
            holds(f"{invariant}: {name}", same, expected=due[name], observed=seen[name])


def _show(vector: Any) -> str:
    if len(vector) > 8:
        return f"{len(vector)} values of norm {float(vector.norm()):.6g}"
    return ", ".join(f"{value:.6g}" for value in vector.tolist()) or "no values"


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) <= 300 else text[:300] + "..."
