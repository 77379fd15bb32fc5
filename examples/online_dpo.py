"""Online DPO that evaluates, stops early and keeps its best model (huggingface/trl#2464).

    trl-compat run -- python examples/online_dpo.py [--model distilbert/distilgpt2]

Alone, on trl 0.12.1 with transformers 4.46.0, the first evaluation stops for want of `input_ids`.
"""

import argparse

import torch
import toy
from datasets import Dataset
from transformers import EarlyStoppingCallback
from trl import OnlineDPOConfig, OnlineDPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--model", help="a name on the hub, or a folder (default: a tiny random model)")
parser.add_argument("--output-dir", default="outputs/online-dpo")
options = parser.parse_args()

on_gpu = torch.cuda.is_available()
config = OnlineDPOConfig(
    options.output_dir,
    eval_strategy="steps",
    eval_steps=1,
    save_steps=1,
    save_total_limit=1,
    load_best_model_at_end=True,
    metric_for_best_model="eval_loss",
    gradient_checkpointing=True,
    gradient_checkpointing_kwargs={"use_reentrant": False},
    dataloader_num_workers=1,
    missing_eos_penalty=1.0,
    bf16=True,
    use_cpu=not on_gpu,
    optim="adamw_torch_fused" if on_gpu else "adamw_torch",
    max_steps=2,
    max_new_tokens=6,
    learning_rate=1e-5,
    logging_steps=1,
    per_device_train_batch_size=2,
    per_device_eval_batch_size=2,
    report_to="none",
)
prompts = Dataset.from_dict({"prompt": toy.PROMPTS})
trainer = OnlineDPOTrainer(
    model=toy.load_model(options.model),
    ref_model=toy.load_model(options.model),
    reward_model=toy.load_scorer(options.model),
    processing_class=toy.load_tokenizer(options.model),
    reward_processing_class=toy.load_tokenizer(options.model),
    train_dataset=prompts.select(range(6)),
    eval_dataset=prompts.select(range(6, 8)),
    callbacks=[EarlyStoppingCallback(early_stopping_patience=3)],
    args=config,
)
trainer.train()
trainer.save_model()
trainer.save_state()
