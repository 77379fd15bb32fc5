"""Under DDP, accelerate makes a sampler that shuffles by the seed, and no rank reads from it.

Now they do. That changes the order in every such run, and a checkpoint resumes rightly only if it
was written with this fix on. Needless from accelerate 0.29.
"""

from trl_compat.fixes._engine.fix import Fix
from trl_compat.fixes._shared.seeded_shards import SEED_THE_SHARDS

FIX = Fix(
    "ddp-resume-unseeded",
    when="transformers>=4.38 accelerate>=0.27.2,<0.29",
    wraps=(SEED_THE_SHARDS,),
    numerics=True,
)
