"""LoRA fine-tuning on reviews that have a `text` and a `label` column (huggingface/trl#1216).

    trl-compat run -- python examples/sft_lora.py

Alone, on trl 0.7.8 with transformers 4.36.2, it stops with "Unable to create tensor". With
`--remove-unused-columns` it stops with "Invalid key", for the spelling of the task type.
"""

import argparse

import toy
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainingArguments
from trl import SFTTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--output-dir", default="outputs/sft")
parser.add_argument("--remove-unused-columns", action="store_true")
options = parser.parse_args()

reviews = [
    {"text": prompt + verdict, "label": int(verdict == toy.LIKED)}
    for prompt in toy.PROMPTS
    for verdict in (toy.LIKED, toy.DISLIKED)
]
trainer = SFTTrainer(
    model=toy.load_model(),
    tokenizer=toy.tokenizer(),
    train_dataset=Dataset.from_list(reviews),
    dataset_text_field="text",
    max_seq_length=32,
    peft_config=LoraConfig(r=4, target_modules=["q_proj", "v_proj"], task_type="Causal_LM"),
    args=TrainingArguments(
        options.output_dir,
        remove_unused_columns=options.remove_unused_columns,
        per_device_train_batch_size=4,
        num_train_epochs=2,
        learning_rate=1e-2,
        logging_steps=1,
        report_to="none",
    ),
)
trainer.train()
trainer.save_model()
trainer.save_state()
