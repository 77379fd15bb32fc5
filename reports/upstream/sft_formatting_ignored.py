# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0",
# ]
# ///
"""SFTTrainer ignores `formatting_func` if the dataset has a `messages` or a `prompt` column.

What happens: the function is called, but the model is trained on the original columns, with no
warning.
Expected: the docstring says that the function converts the dataset to the language modeling type,
so its result is trained on.
Cause: `_prepare_dataset` (trl/trainer/sft_trainer.py) stores the result as `text` and keeps the
other columns. `tokenize_fn` then looks for `prompt` and `messages` first.
Since: trl 0.15.0.

    python sft_formatting_ignored.py            # fails
    python sft_formatting_ignored.py --control  # the column has another name: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import SFTConfig, SFTTrainer


def main(folder: str, column: str) -> None:
    vocab = {token: id for id, token in enumerate(["<pad>", "</s>", *"abc"])}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(vocab, [])), pad_token="<pad>", eos_token="</s>"
    )
    tokenizer.chat_template = "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    trainer = SFTTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, **sizes)),
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([{column: turns}]),
        formatting_func=lambda row: "c" + row[column][-1]["content"],
        args=SFTConfig(folder, use_cpu=True, bf16=False),
    )

    observed = "".join(tokenizer.convert_ids_to_tokens(trainer.train_dataset[0]["input_ids"]))

    assert observed == "cb</s>", (
        f"The formatted text is not what is trained on.\nexpected: cb</s>\nobserved: {observed}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, column="turns" if "--control" in sys.argv else "messages")
