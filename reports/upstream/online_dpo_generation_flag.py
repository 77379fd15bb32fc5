# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""OnlineDPOConfig's `generation_kwargs` cannot be given on the command line.

What happens: the parser refuses any value as an "invalid dict value".
Expected: JSON is read, as it is for GRPOConfig and RLOOConfig.
Cause: the field's type lacks `str`, and its name is not in `_VALID_DICT_FIELDS`.
Since: trl 0.23.0.

    python online_dpo_generation_flag.py            # fails
    python online_dpo_generation_flag.py --control  # GRPOConfig: passes
"""

import sys

from trl import GRPOConfig, TrlParser
from trl.experimental.online_dpo import OnlineDPOConfig

kind = GRPOConfig if "--control" in sys.argv else OnlineDPOConfig
words = ["--output_dir", "out", "--use_cpu", "--bf16", "false"]
words += ["--generation_kwargs", '{"min_new_tokens": 4}']

try:
    (config,) = TrlParser([kind]).parse_args_and_config(words)
except SystemExit:
    raise AssertionError("The parser refused JSON for generation_kwargs.") from None

assert config.generation_kwargs == {"min_new_tokens": 4}
