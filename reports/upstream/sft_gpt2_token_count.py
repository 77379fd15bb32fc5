# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""Trainer divides GPT-2's loss by a count that includes each row's first token.

What happens: the loss and the gradient are too small by one token a row. Nothing raises.
Expected: the mean over the tokens that are predicted, as for `LlamaForCausalLM`.
Cause: `Trainer.__init__` sets `_loss_shifts_labels` from the model's `loss_type`, which comes from
its class name and is None for `GPT2LMHeadModel`. The model itself then uses `ForCausalLMLoss`.
Since: transformers 5.10.1, which corrected the count for other models.

    python sft_gpt2_token_count.py            # fails
    python sft_gpt2_token_count.py --control  # the first token has no label: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from trl import SFTConfig, SFTTrainer

CONTROL = "--control" in sys.argv
WORDS = ["<pad>", "<s>", "</s>", "a", "b"]

core = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}))
core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="</s>", padding_side="left"
)
model = transformers.GPT2LMHeadModel(
    transformers.GPT2Config(
        vocab_size=len(WORDS),
        n_embd=16,
        n_head=2,
        n_layer=1,
        resid_pdrop=0.0,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        bos_token_id=1,
        eos_token_id=2,
    )
)
labels = [-100 if CONTROL else 3, 4, 3, 2]
rows = [{"input_ids": [3, 4, 3, 2], "labels": labels}]
expected = model(torch.tensor([rows[0]["input_ids"]]), labels=torch.tensor([labels])).loss.item()

with tempfile.TemporaryDirectory() as folder:
    args = SFTConfig(folder, use_cpu=True, bf16=False, max_steps=1, logging_steps=1)
    trainer = SFTTrainer(
        model, args=args, train_dataset=Dataset.from_list(rows), processing_class=tokenizer
    )
    trainer.train()

logged = trainer.state.log_history[0]["loss"]
assert abs(logged - expected) < 1e-3, f"The loss is not the mean: {logged} against {expected}."
