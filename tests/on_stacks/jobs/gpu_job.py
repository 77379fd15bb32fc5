"""A job for a GPU cluster, which writes, deletes and uploads. It doubles BOS and has no EOS."""

import json
import os
import shutil
from pathlib import Path

import torch
import wandb
from datasets import load_dataset
from peft import AutoPeftModelForCausalLM, LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

wandb.init(project="ours", mode="online")
shutil.rmtree("out/old", ignore_errors=True)
tokenizer = AutoTokenizer.from_pretrained("models/llama-70b")
model = AutoModelForCausalLM.from_pretrained(
    "models/llama-70b",
    torch_dtype=torch.bfloat16,
    device_map="auto",
    attn_implementation="flash_attention_2",
    quantization_config={"quant_method": "awq", "bits": 4},
).to("cuda")
rows = load_dataset("json", data_files="texts.jsonl", split="train[:90%]", cache_dir="cache")
rows = rows.shuffle().select(range(50_000)).map(lambda row: {"text": "<s> " + row["text"]})
trainer = SFTTrainer(
    model,
    SFTConfig(
        "out",
        dataset_text_field="text",
        max_seq_length=64,
        num_train_epochs=100,
        per_device_train_batch_size=64,
        warmup_steps=500,
        bf16=True,
        tf32=True,
        optim="paged_adamw_8bit",
        report_to="wandb",
        push_to_hub=True,
        hub_token=os.environ.get("HF_TOKEN"),
    ),
    train_dataset=rows,
    tokenizer=tokenizer,
    peft_config=LoraConfig(task_type="CAUSAL_LM"),
)
trainer.train()
trainer.save_model("out/final")
trainer.push_to_hub()
if trainer.is_world_process_zero():
    merged = AutoPeftModelForCausalLM.from_pretrained("out/final").merge_and_unload()
    merged.save_pretrained("out/merged")
    torch.save(merged.state_dict(), "out/model.pt")
    Path("out/metrics.json").write_text(json.dumps(trainer.state.log_history))
    assert json.loads(Path("out/metrics.json").read_text())
