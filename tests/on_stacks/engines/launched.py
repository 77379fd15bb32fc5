"""DPO under real ZeRO-2 on CPU ranks. On trl 0.12 with transformers 4.47, logging crashes it."""

import os
from pathlib import Path

from trl_compat.kit import data, engines, models, trainers

engines.import_deepspeed_on_cpu()
engines.choose("zero2")
tokenizer = models.tokenizer()
options = {
    **engines.options("cpu"),
    "model": models.language_model(tokenizer),
    "ref_model": models.language_model(tokenizer),
    "tokenizer": tokenizer,
    "train_dataset": data.dataset(data.preferences(4)),
    "output_dir": "out",
    "per_device_train_batch_size": 2,
    "max_steps": 1,
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": [],
}
trainer = trainers.load("dpo").build(options, {})
trainer.train()  # Every rank logs, so one without the fix would end here.

Path(f"rank-{os.environ['RANK']}").write_text(type(trainer.model_wrapped).__name__)
trainer.accelerator.wait_for_everyone()
