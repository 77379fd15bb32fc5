"""PPO on two ranks that saves a checkpoint at each step (modelscope/ms-swift#5822).

    trl-compat run -- torchrun --standalone --nproc-per-node 2 examples/ppo_ddp.py \\
        [--model distilbert/distilgpt2]

Alone, on trl 0.20.0, the first checkpoint stops: `DistributedDataParallel` has no `config`.
"""

import argparse

import torch
import toy
from datasets import Dataset
from trl import PPOConfig, PPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--model", help="a name on the hub, or a folder (default: a tiny random model)")
parser.add_argument("--output-dir", default="outputs/ppo")
options = parser.parse_args()

config = PPOConfig(
    options.output_dir,
    save_steps=1,
    save_total_limit=1,
    total_episodes=8,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=1,
    num_ppo_epochs=1,
    num_sample_generations=0,
    response_length=6,
    learning_rate=1e-5,
    bf16=False,
    use_cpu=torch.cuda.device_count() < 2,
    report_to="none",
)
tokenizer = toy.load_tokenizer(options.model)
prompts = Dataset.from_dict({"input_ids": tokenizer(toy.PROMPTS)["input_ids"]})
trainer = PPOTrainer(
    args=config,
    processing_class=tokenizer,
    model=toy.load_model(options.model),
    ref_model=toy.load_model(options.model),
    reward_model=toy.load_scorer(options.model),
    value_model=toy.load_scorer(options.model),
    train_dataset=prompts,
    eval_dataset=prompts,
)
trainer.train()
trainer.save_model()
trainer.save_state()
