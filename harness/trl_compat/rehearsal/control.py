"""A plain job without trl. If it fails, the stack cannot run that engine or quantisation on a CPU.

It is rehearsed like any job. Its one argument is JSON with `mode`, `version` and `bits`.
"""

from __future__ import annotations

import json
import sys
import tempfile
from typing import Any

from trl_compat.kit import engines


def train(mode: str = "", version: int = 0, bits: int = 0) -> None:
    import transformers

    folder = tempfile.mkdtemp()
    options = engines.plain_options(mode, version) if mode else {}
    args = transformers.TrainingArguments(f"{folder}/out", **options)
    transformers.LlamaConfig(vocab_size=32).save_pretrained(folder)
    loading: dict[str, Any] = {}
    if bits:
        quantisation = {f"load_in_{bits}bit": True, "bnb_4bit_quant_type": "nf4"}
        quantisation |= {"bnb_4bit_quant_storage": "float32"} if mode else {}
        loading["quantization_config"] = transformers.BitsAndBytesConfig(**quantisation)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, **loading)
    if bits:
        import peft

        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
    rows = [{key: [3, 4, 5, last] for key in ("input_ids", "labels")} for last in range(6, 14)]
    trainer = transformers.Trainer(model, args, train_dataset=rows, eval_dataset=rows[:4])
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    train(**json.loads(sys.argv[1]))
