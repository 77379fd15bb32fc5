# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""OnlineDPOTrainer crashes at its first evaluation.

What happens: with any `eval_strategy`, the model raises ValueError because it got no `input_ids`.
That rules out early stopping and `load_best_model_at_end` too.
Expected: the trainer takes an `eval_dataset`, so it evaluates on it and logs an `eval_loss`.
Cause: `OnlineDPOTrainer` (trl/experimental/online_dpo/online_dpo_trainer.py) tokenizes, generates
and scores only in `training_step`. It inherits `Trainer.prediction_step`, which hands the batch of
raw prompts to the model.
Since: trl 0.10.1.

    python online_dpo_eval.py            # fails
    python online_dpo_eval.py --control  # no evaluation: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl.experimental.online_dpo import OnlineDPOConfig, OnlineDPOTrainer

PROMPTS = list("abcd")


def reward(completions: list[str], **_: object) -> list[float]:
    return [float(len(completion)) for completion in completions]


def main(folder: str, evaluate: bool) -> None:
    vocab = {word: id for id, word in enumerate(["<pad>", "<s>", "</s>", *PROMPTS])}
    core = Tokenizer(models.WordLevel(vocab))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    prompts = Dataset.from_dict({"prompt": PROMPTS})
    trainer = OnlineDPOTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)),
        reward_funcs=reward,
        processing_class=tokenizer,
        train_dataset=prompts,
        eval_dataset=prompts,
        args=OnlineDPOConfig(
            folder,
            use_cpu=True,
            bf16=False,
            max_steps=2,
            max_new_tokens=4,
            save_strategy="no",
            eval_strategy="steps" if evaluate else "no",
            eval_steps=1,
        ),
    )

    trainer.train()

    logged = any("eval_loss" in log for log in trainer.state.log_history)
    assert logged == evaluate, "expected: an eval_loss in the log\nobserved: none"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, evaluate="--control" not in sys.argv)
