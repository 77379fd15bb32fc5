# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""ORPOTrainer and CPOTrainer add a second EOS to each answer of a ChatML conversation.

What happens: an answer ends in EOS, a newline and EOS, and all three are trained on.
Expected: the tokens that the chat template gives, as in DPOTrainer.
Cause: `add_eos_token_if_needed` (trl/experimental/utils.py) looks only at the last token, and
ChatML templates write a newline after the end of a turn.
Since: trl 0.12.0.

    python orpo_double_eos.py            # fails
    python orpo_double_eos.py --control  # a template with no newline: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl.experimental.orpo import ORPOConfig, ORPOTrainer


def main(folder: str, newline: bool) -> None:
    vocab = {token: id for id, token in enumerate(["<pad>", "<|im_end|>", "\n", *"abc"])}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(vocab, [])), pad_token="<pad>", eos_token="<|im_end|>"
    )
    end = "<|im_end|>" + "\n" * newline
    tokenizer.chat_template = "{% for m in messages %}{{ m.content + '" + end + "' }}{% endfor %}"
    pair = {
        "prompt": [{"role": "user", "content": "a"}],
        "chosen": [{"role": "assistant", "content": "b"}],
        "rejected": [{"role": "assistant", "content": "c"}],
    }
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    trainer = ORPOTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)),
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([pair]),
        args=ORPOConfig(folder, use_cpu=True, bf16=False),
    )

    observed = tokenizer.convert_ids_to_tokens(trainer.train_dataset[0]["chosen_input_ids"])

    expected = tokenizer.tokenize(f"a{end}b{end}")
    assert observed == expected, (
        f"A conversation ends in two EOS tokens.\nexpected: {expected}\nobserved: {observed}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, newline="--control" not in sys.argv)
