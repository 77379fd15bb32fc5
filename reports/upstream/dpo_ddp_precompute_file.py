# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""Under DDP, `precompute_ref_log_probs=True` crashes DPOTrainer if the dataset is in memory.

What happens: rank 1 raises FileNotFoundError for a `cache-*.arrow` while the trainer is built.
Expected: every rank gets the reference log-probabilities, and training runs.
Cause: in `DPOTrainer._precompute_ref_logps` (trl/trainer/dpo_trainer.py) rank 0 writes to
`dataset._get_cache_file_path(fingerprint)`, and every rank reads from the path that it got itself.
For a dataset with no cache files, that call ignores the fingerprint and gives a random name in a
temporary folder of the process. KTOTrainer fails in the same way.
Since: trl 1.6.0. One process failed too until 1.9.0.

    torchrun --nproc-per-node 2 dpo_ddp_precompute_file.py            # fails
    torchrun --nproc-per-node 2 dpo_ddp_precompute_file.py --control  # no precomputing: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import DPOConfig, DPOTrainer


def main(folder: str, precompute: bool) -> None:
    vocab = {word: id for id, word in enumerate(["<pad>", "<s>", "</s>", "sky", "blue", "green"])}
    core = Tokenizer(models.WordLevel(vocab))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)
    rows = [{"prompt": "sky", "chosen": " blue", "rejected": " green"}] * 8
    args = DPOConfig(
        folder,
        use_cpu=True,
        bf16=False,
        ddp_backend="gloo",
        max_steps=2,
        per_device_train_batch_size=2,
        save_strategy="no",
        precompute_ref_log_probs=precompute,
    )
    assert args.world_size == 2, "Start this with torchrun --nproc-per-node 2."

    DPOTrainer(
        LlamaForCausalLM(config),
        ref_model=LlamaForCausalLM(config),
        args=args,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list(rows),
    ).train()

    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, precompute="--control" not in sys.argv)
