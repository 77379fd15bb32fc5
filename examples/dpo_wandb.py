"""DPO that logs sample generations to wandb as it evaluates (huggingface/trl#1849).

    trl-compat run -- python examples/dpo_wandb.py

Alone, on trl 0.9.6 with transformers 4.42.3, it stops with "cannot pickle '_thread.lock' object".
"""

import argparse
import os

import toy
from datasets import Dataset
from trl import DPOConfig, DPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--output-dir", default="outputs/dpo-wandb")
options = parser.parse_args()

os.makedirs(options.output_dir, exist_ok=True)  # noqa: PTH103
os.environ.setdefault("WANDB_DIR", options.output_dir)
os.environ.setdefault("WANDB_MODE", "offline")  # It needs no account.

pairs = Dataset.from_list(toy.preferences())
trainer = DPOTrainer(
    model=toy.load_model(),
    ref_model=toy.load_model(),
    tokenizer=toy.tokenizer(),
    train_dataset=pairs.select(range(6)),
    eval_dataset=pairs.select(range(6, 8)),
    args=DPOConfig(
        options.output_dir,
        generate_during_eval=True,
        report_to="wandb",
        eval_strategy="steps",
        eval_steps=2,
        save_steps=2,
        max_steps=4,
        logging_steps=1,
        learning_rate=1e-3,
        per_device_train_batch_size=2,
        per_device_eval_batch_size=2,
        max_length=24,
        max_prompt_length=12,
        remove_unused_columns=False,
    ),
)
trainer.train()
trainer.save_model()
trainer.save_state()
