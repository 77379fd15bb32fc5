"""`generate` asks Nash-MD's mixture of two models how it computes experts, and it cannot say.

The mixture now passes the question on to the policy, and so too the request to decode in another
way. The reference goes on computing as it did. Needless from trl 1.9, and from transformers 5.27.
"""

from __future__ import annotations

from typing import Any

from trl_compat.fixes._engine.fix import Fix, Supply

_MIXTURE = {
    "trl<0.27": "trl.models.modeling_base:GeometricMixtureWrapper",
    "trl>=0.27": "trl.experimental.nash_md.nash_md_trainer:GeometricMixtureWrapper",
}


def _of_the_policy(home: str, name: str, when: str) -> Supply:
    method: Any = property(lambda mixture: getattr(mixture.model, name))
    return Supply(f"{home}.{name}", lambda _: method, when=when)


FIX = Fix(
    "nash-md-experts",
    when="trl>=0.11,<1.9 transformers>=5.14,<5.27",
    wraps=tuple(
        _of_the_policy(home, name, when)
        for when, home in _MIXTURE.items()
        for name in ("get_experts_implementation", "set_experts_implementation")
    ),
)
