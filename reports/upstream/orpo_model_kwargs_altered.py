# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""ORPOTrainer, CPOTrainer and OnlineDPOTrainer write into the user's `model_init_kwargs`.

What happens: the dict gains `device_map` and more, which then apply wherever it is used next.
Expected: it is left alone, as DPOTrainer leaves it.
Cause: the trainer sets its defaults on `args.model_init_kwargs` itself, and not on a copy.
Since: trl 0.26.0.

    python orpo_model_kwargs_altered.py            # fails
    python orpo_model_kwargs_altered.py --control  # DPOTrainer: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import DPOConfig, DPOTrainer
from trl.experimental.orpo import ORPOConfig, ORPOTrainer


def main(folder: str, trainer: type, config: type) -> None:
    vocab = {token: id for id, token in enumerate(["<pad>", "</s>", *"abc"])}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(vocab, [])), pad_token="<pad>", eos_token="</s>"
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes))
    model.save_pretrained(folder)
    ours = {"attn_implementation": "eager"}

    trainer(
        folder,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([{"prompt": "a", "chosen": "b", "rejected": "c"}]),
        args=config(folder, use_cpu=True, bf16=False, model_init_kwargs=ours),
    )

    assert ours == {"attn_implementation": "eager"}, f"The trainer altered the dict: {ours}"


if __name__ == "__main__":
    classes = (DPOTrainer, DPOConfig) if "--control" in sys.argv else (ORPOTrainer, ORPOConfig)
    with tempfile.TemporaryDirectory() as folder:
        main(folder, *classes)
