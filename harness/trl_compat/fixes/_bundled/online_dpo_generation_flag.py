"""OnlineDPO's `generation_kwargs` cannot be given on the command line.

The flag now takes JSON, as GRPO's does. No release cures it.
"""

from typing import Any

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.flags import read_as


def json_object(text: str) -> Any:
    import json

    return dict(json.loads(text))


FIX = Fix(
    "online-dpo-generation-flag",
    when="trl>=0.23",
    wraps=read_as("OnlineDPOConfig", "generation_kwargs", type=json_object),
)
