"""SFT or DPO on any trl, set up by flags. Usage: flags_job.py sft|dpo [OPTIONS]"""

import inspect
import sys
from dataclasses import dataclass

import torch
import transformers
import trl
from datasets import load_dataset
from peft import LoraConfig


@dataclass
class Own:
    lora: bool = False
    bits: int = 0
    #: Save the model as one process would, which is wrong under ZeRO-3.
    save_directly: bool = False


stem = next(word for word in sys.argv if word in ("sft", "dpo"))
sys.argv.remove(stem)
config, trainer_class = (getattr(trl, stem.upper() + part) for part in ("Config", "Trainer"))
sys.argv += ["--output_dir=out", "--learning_rate=1e-3", "--per_device_train_batch_size=4"]
sys.argv += ["--dataset_text_field=text"] * (stem == "sft")
args, own = transformers.HfArgumentParser((config, Own)).parse_args_into_dataclasses()


def load():
    options = {"torch_dtype": torch.bfloat16}
    if own.bits:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            **{f"load_in_{own.bits}bit": True},
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=torch.bfloat16,
            bnb_4bit_quant_storage=torch.bfloat16,
        )
    return transformers.AutoModelForCausalLM.from_pretrained("models/llama", **options)


rows = load_dataset("json", data_files="texts.jsonl" if stem == "sft" else "pairs.jsonl")["train"]
takes = inspect.signature(trainer_class.__init__).parameters
name = "processing_class" if "processing_class" in takes else "tokenizer"
options = {name: transformers.AutoTokenizer.from_pretrained("models/llama")}
if stem == "sft":
    rows = rows.map(lambda row: {"text": row["text"] + " </s>"})
if own.lora:
    options["peft_config"] = LoraConfig(task_type="CAUSAL_LM")
elif stem == "dpo":
    options["ref_model"] = load()
trainer = trainer_class(load(), args=args, train_dataset=rows, eval_dataset=rows, **options)
trainer.train()
trainer.save_model("out/final")
if own.save_directly and trainer.is_world_process_zero():
    from safetensors.torch import save_file

    save_file(trainer.model.state_dict(), "out/direct.safetensors")
