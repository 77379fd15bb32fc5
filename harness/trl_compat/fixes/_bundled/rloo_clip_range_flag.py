"""RLOO's `reward_clip_range` cannot be given on the command line.

The flag now takes two numbers. No release cures it.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.flags import read_as

FIX = Fix(
    "rloo-clip-range-flag",
    when="trl>=0.22",
    wraps=read_as("RLOOConfig", "reward_clip_range", type=float, nargs=2),
)
