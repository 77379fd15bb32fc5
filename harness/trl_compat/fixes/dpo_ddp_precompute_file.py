"""Under DDP, DPO and KTO look on each rank for a file of log-probabilities that only rank 0 wrote.

For a dataset in memory, rank 0 now sends the file to the others. No release cures it.
"""

from trl_compat.fixes._fix import Fix
from trl_compat.fixes._precompute_file import WRAPS

FIX = Fix("dpo-ddp-precompute-file", when="trl>=1.6", wraps=WRAPS)
