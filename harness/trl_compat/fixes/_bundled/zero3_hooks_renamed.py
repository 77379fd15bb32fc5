"""After generating under ZeRO-3, trl restores DeepSpeed's hooks by a name that 0.16.4 changed.

The old name now leads to the new method. Needless from trl 0.16.
"""

from trl_compat.fixes._engine.fix import Fix, Supply

FIX = Fix(
    "zero3-hooks-renamed",
    when="trl>=0.9,<0.16 deepspeed>=0.16.4",
    wraps=(
        Supply(
            "deepspeed.runtime.zero.parameter_offload:"
            "DeepSpeedZeRoOffload._register_hooks_recursively",
            lambda module: module.DeepSpeedZeRoOffload._register_deepspeed_module,
        ),
    ),
)
