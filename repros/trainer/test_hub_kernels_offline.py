"""On a GPU with the Hub offline, a loaded model crashes as it asks for kernels that are not cached.

From transformers 5.25, `from_pretrained` turns the Hub's kernels on unasked, and they are fetched
once the model is on a GPU. transformers means to do without one that cannot be loaded, but expects
a FileNotFoundError, and `kernels` raises a ValueError. A job that can reach the Hub is not
concerned, nor is one with `USE_HUB_KERNELS=NO`.
"""

import os

from trl_compat.kit import Raises, repro


class Gpu:
    def unmet(self, trainer):
        import torch

        return "" if torch.cuda.is_available() else "it is about machines with a GPU"


@repro(
    "hub-kernels-offline",
    report="https://github.com/huggingface/transformers/blob/v5.27.1/src/transformers/modeling_utils.py#L4424",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward", "online-dpo", "rloo", "grpo"),
    needs=[Gpu()],
    strikes="transformers>=5.25",
    signature=Raises(ValueError, "is not available in the local cache", at="kernelize"),
    control={"by_default": False},
)
def test_trains(tiny, by_default=True):
    from transformers import AutoModelForCausalLM

    if by_default:
        os.environ.pop("USE_HUB_KERNELS", None)  # The kit turns them off for every other case.
    home = tiny.model().name_or_path
    tiny.ranks.wait()

    tiny.train(tiny.trainer(model=AutoModelForCausalLM.from_pretrained(home)))
