# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""GRPOTrainer, resumed after its first epoch, goes on with other prompts than the unbroken run.

What happens: the resumed epoch repeats some prompts and never reaches others. Nothing raises.
Expected: a resumed run sees the prompts that the unbroken run sees, in the same order.
Cause: `RepeatSampler.__iter__` (trl/trainer/utils.py) draws each epoch's order from a generator
that is seeded once, in `__init__`. It has no `set_epoch` and no checkpoint holds its state, so
whichever epoch is resumed gets the order of the first.
Since: trl 0.15.0, and 0.22.0 for RLOOTrainer.

    python grpo_resume_order.py            # fails
    python grpo_resume_order.py --control  # resumes within the first epoch: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

PROMPTS = list("abcdefgh")


def prompts_of_each_step(folder: str, checkpoint: str | None = None) -> list[str]:
    steps = []

    def reward(prompts: list[str], completions: list[str], **_: object) -> list[float]:
        steps.append(prompts[0])
        return [float(len(completion)) for completion in completions]

    vocab = {word: id for id, word in enumerate(["<pad>", "<s>", "</s>", *PROMPTS])}
    core = Tokenizer(models.WordLevel(vocab))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    GRPOTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)),
        reward_funcs=reward,
        processing_class=tokenizer,
        train_dataset=Dataset.from_dict({"prompt": PROMPTS}),
        args=GRPOConfig(
            folder,
            use_cpu=True,
            bf16=False,
            num_train_epochs=2,
            per_device_train_batch_size=2,
            num_generations=2,  # So one prompt a step, and eight steps an epoch.
            max_completion_length=4,
            save_steps=4,
        ),
    ).train(resume_from_checkpoint=checkpoint)
    return steps


if __name__ == "__main__":
    step = 4 if "--control" in sys.argv else 12
    with tempfile.TemporaryDirectory() as folder:
        unbroken = prompts_of_each_step(folder)
        resumed = prompts_of_each_step(folder, f"{folder}/checkpoint-{step}")
    assert resumed == unbroken[step:], (
        f"The run resumed at step {step} saw other prompts.\n"
        f"unbroken: {unbroken[:8]}, then {unbroken[8:]}\n"
        f"expected: {unbroken[step:]}\nobserved: {resumed}"
    )
