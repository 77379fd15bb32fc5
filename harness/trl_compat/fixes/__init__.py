"""Runtime patches for known bugs, each gated on the versions that have the bug.

    from trl_compat import fixes

    fixes.apply()

Needs only the standard library and `packaging`, and imports no training library by itself.
"""

from trl_compat.fixes._fix import Fix, ShapeError, Status, Supply, Wrap
from trl_compat.fixes._layer import apply, bundled, undo

__all__ = ["Fix", "ShapeError", "Status", "Supply", "Wrap", "apply", "bundled", "undo"]
