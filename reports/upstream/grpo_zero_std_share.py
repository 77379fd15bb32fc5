# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""GRPOTrainer logs `frac_reward_zero_std` as 0 with `scale_rewards="batch"`.

What happens: every prompt's completions get equal rewards, so nothing is learnt, and the metric
that should say so is 0. The same goes for `multi_objective_aggregation="normalize_then_sum"`.
Expected: 1. The docs define it by the deviation of the rewards "for that prompt".
Cause: `_generate_and_score_completions` (trl/trainer/grpo_trainer.py) takes `is_std_zero` from
`std_rewards`, which with these options is the deviation of the whole batch.
Since: trl 0.22.2.

    python grpo_zero_std_share.py            # fails
    python grpo_zero_std_share.py --control  # scales by the group: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer


def reward(prompts: list[str], **_: object) -> list[float]:
    return [float(prompt == "easy") for prompt in prompts]


if __name__ == "__main__":
    core = Tokenizer(models.WordLevel({"<pad>": 0, "<s>": 1, "</s>": 2, "easy": 3, "hard": 4}))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    with tempfile.TemporaryDirectory() as folder:
        trainer = GRPOTrainer(
            LlamaForCausalLM(LlamaConfig(vocab_size=5, num_hidden_layers=1, **sizes)),
            reward_funcs=reward,
            processing_class=tokenizer,
            train_dataset=Dataset.from_dict({"prompt": ["easy", "hard"]}),
            args=GRPOConfig(
                folder,
                use_cpu=True,
                bf16=False,
                max_steps=1,
                logging_steps=1,
                per_device_train_batch_size=4,
                num_generations=2,
                max_completion_length=4,
                scale_rewards="group" if "--control" in sys.argv else "batch",
            ),
        )
        trainer.train()
    share = trainer.state.log_history[0]["frac_reward_zero_std"]
    assert share == 1, f"Each prompt got equal rewards, but frac_reward_zero_std is {share}."
