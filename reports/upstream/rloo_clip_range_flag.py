# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""RLOOConfig's `reward_clip_range` cannot be given on the command line.

What happens: of two numbers, the second is refused as unused. One word becomes a tuple of its
characters.
Expected: `--reward_clip_range -0.1 0.1` sets the range.
Cause: the field is a `tuple[float, float]`, and HfArgumentParser gives `nargs` only to lists.
Since: trl 0.22.0.

    python rloo_clip_range_flag.py            # fails
    python rloo_clip_range_flag.py --control  # a list of floats, `reward_weights`: passes
"""

import sys

from trl import RLOOConfig, TrlParser

name = "reward_weights" if "--control" in sys.argv else "reward_clip_range"
words = ["--output_dir", "out", "--use_cpu", "--bf16", "false", f"--{name}", "-0.1", "0.1"]

(config,) = TrlParser([RLOOConfig]).parse_args_and_config(words)

assert list(getattr(config, name)) == [-0.1, 0.1]
