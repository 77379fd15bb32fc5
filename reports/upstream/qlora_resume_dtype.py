# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0", "peft==0.22.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.10.0", "bitsandbytes==0.50.2",
# ]
# ///
"""Resuming a QLoRA run changes the dtype of its adapter from bfloat16 to float32.

What happens: after `resume_from_checkpoint`, the adapter is trained in float32, so the run takes
more memory and no longer matches the unbroken one.
Expected: a resumed run goes on as it was.
Cause: `SFTTrainer.__init__` casts the adapter of a quantized model to bfloat16. Trainer then calls
peft's `load_adapter`, whose `autocast_adapter_dtype=True` casts it back.
Since: trl 0.26.0.

    python qlora_resume_dtype.py            # fails
    python qlora_resume_dtype.py --control  # the model is not quantized: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from peft import LoraConfig
from tokenizers import Tokenizer, models
from transformers import BitsAndBytesConfig, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import SFTConfig, SFTTrainer


def main(folder: str, quantized: bool) -> None:
    vocab = {token: id for id, token in enumerate(["<pad>", "</s>", *"abc"])}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(vocab, [])), pad_token="<pad>", eos_token="</s>"
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)
    LlamaForCausalLM(config).save_pretrained(f"{folder}/base")

    def dtypes_after(checkpoint: str | None) -> set[str]:
        bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
        options = {"quantization_config": bits} if quantized else {}
        trainer = SFTTrainer(
            LlamaForCausalLM.from_pretrained(f"{folder}/base", device_map="cpu", **options),
            processing_class=tokenizer,
            train_dataset=Dataset.from_list([{"text": "abc"}] * 16),
            peft_config=LoraConfig(target_modules=["q_proj"]),
            args=SFTConfig(folder, use_cpu=True, bf16=True, max_steps=2, save_steps=1),
        )
        trainer.train(resume_from_checkpoint=checkpoint)
        return {str(one.dtype) for one in trainer.model.parameters() if one.requires_grad}

    expected, observed = dtypes_after(None), dtypes_after(f"{folder}/checkpoint-1")

    assert observed == expected, (
        f"Resuming changed the adapter's dtype.\nexpected: {expected}\nobserved: {observed}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, quantized="--control" not in sys.argv)
