# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0", "pillow==13.0.0",
# ]
# ///
"""OnlineDPOTrainer drops the `token_type_ids` that Gemma 3's processor gives.

What happens: an image's tokens attend to each other in one direction only. Nothing raises.
Expected: generation and scoring get every input of the processor, as in DPOTrainer.
Cause: `_generate` and `_forward` each pass on a fixed list of vision inputs, which lacks this one.
Since: trl 0.23.0.

    python online_dpo_token_types.py            # fails
    python online_dpo_token_types.py --control  # calls the model without a trainer: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import transformers
from datasets import Dataset
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers
from trl.experimental.online_dpo import OnlineDPOConfig, OnlineDPOTrainer

CONTROL = "--control" in sys.argv
TEMPLATE = (
    "<s>{% for part in messages[0].content %}"
    "{{ '<boi> ' if part.type == 'image' else part.text }}{% endfor %}"
)
WORDS = ["<pad>", "<s>", "</s>", "a", "b", "<image>", "<boi>", "<eoi>"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}

core = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}))
core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=core,
    pad_token="<pad>",
    bos_token="<s>",
    eos_token="</s>",
    padding_side="left",
    extra_special_tokens={"image_token": "<image>", "boi_token": "<boi>", "eoi_token": "<eoi>"},
)
images = transformers.Gemma3ImageProcessorPil(size={"height": 16, "width": 16})
processor = transformers.Gemma3Processor(images, tokenizer, TEMPLATE, image_seq_length=4)
config = transformers.Gemma3Config(
    text_config={"vocab_size": len(WORDS), "num_key_value_heads": 2, **SIZES},
    vision_config={"image_size": 16, "patch_size": 8, **SIZES},
    mm_tokens_per_image=4,
    image_token_index=5,
    boi_token_index=6,
    eoi_token_index=7,
)
model = transformers.Gemma3ForConditionalGeneration(config)
picture = Image.new("RGB", (16, 16))
question = [{"type": "image", "text": None}, {"type": "text", "text": "a"}]
rows = [{"prompt": [{"role": "user", "content": question}], "image": picture}] * 2
calls = []
model.model.register_forward_pre_hook(lambda _, args, named: calls.append(named), with_kwargs=True)

if CONTROL:
    model(**processor(images=[[picture]], text=["<boi> a"], return_tensors="pt"))
else:
    with tempfile.TemporaryDirectory() as folder:
        args = OnlineDPOConfig(
            folder,
            use_cpu=True,
            bf16=False,
            max_steps=1,
            per_device_train_batch_size=2,
            max_new_tokens=4,
            generation_kwargs={"suppress_tokens": [5, 6, 7]},
        )
        trainer = OnlineDPOTrainer(
            model,
            reward_funcs=lambda completions, **_: list(map(float, range(len(completions)))),
            args=args,
            train_dataset=Dataset.from_list(rows),
            processing_class=processor,
        )
        trainer.train()

assert calls[-1].get("token_type_ids") is not None, "The model got no token types."
