# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""OnlineDPOTrainer scores left-padded prompts at shifted positions, which matters to GPT-2.

What happens: a padded prompt's first token is scored at another position than 0, at which it was
during generation. Nothing raises, and the log-probabilities are not those of the sampling policy.
Expected: a row's log-probabilities do not depend on the longest prompt of its batch.
Cause: `_forward` passes a mask and no `position_ids`, so the model counts the padding.
Since: trl 0.10.1. GRPOTrainer does the same, and so does RLOOTrainer from 0.22.0.

    python padding_shifts_positions.py            # fails
    python padding_shifts_positions.py --control  # prompts of one length: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import transformers
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from trl.experimental.online_dpo import OnlineDPOConfig, OnlineDPOTrainer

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
rows = [{"prompt": "a a a"}, {"prompt": "b b b" if CONTROL else "b"}]
ids, positions = [], []
model.transformer.wte.register_forward_pre_hook(lambda _, args: ids.append(args[0]))
model.transformer.wpe.register_forward_pre_hook(lambda _, args: positions.append(args[0]))

with tempfile.TemporaryDirectory() as folder:
    args = OnlineDPOConfig(
        folder,
        use_cpu=True,
        bf16=False,
        max_steps=1,
        per_device_train_batch_size=2,
        max_new_tokens=4,
    )
    trainer = OnlineDPOTrainer(
        model,
        reward_funcs=lambda completions, **_: list(map(float, range(len(completions)))),
        args=args,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
    )
    trainer.train()

scored = zip(ids[-1], positions[-1].expand_as(ids[-1]), strict=True)
starts = [int(places[row != 0][0]) for row, places in scored]
assert not any(starts), f"Padding moved a prompt. The rows start at the positions {starts}."
