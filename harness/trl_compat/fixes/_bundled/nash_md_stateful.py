"""`generate` asks Nash-MD's mixture of two models for `_is_stateful`, which it lacks.

The answer is now no, since the mixture keeps no cache between tokens. Needless from trl 0.20.
"""

from trl_compat.fixes._engine.fix import Fix, Supply

_MIXTURE = "trl.models.modeling_base:GeometricMixtureWrapper"

FIX = Fix(
    "nash-md-stateful",
    when="trl>=0.11,<0.20 transformers>=4.54",
    wraps=(Supply(f"{_MIXTURE}._is_stateful", lambda _: False),),
)
