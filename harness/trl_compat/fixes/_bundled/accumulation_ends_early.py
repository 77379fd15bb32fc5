"""Trainer rounds the updates of an epoch down, so a run ends early and resumes at the wrong row.

Each epoch now ends with a shorter update that counts among its steps, as in later releases. So do
not resume a run that began without this fix. Needless from transformers 4.52.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.whole_updates import FILL_EACH_RUN

FIX = Fix(
    "accumulation-ends-early",
    when="transformers<4.52",
    wraps=FILL_EACH_RUN,
    numerics=True,
    measured_under=("FSDP",),
)
