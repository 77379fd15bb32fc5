# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0", "pillow==13.0.0",
# ]
# ///
"""RLOOTrainer crashes on a batch that holds only the text-only rows of a vision dataset.

What happens: the image encoder is run on an empty tensor, and raises.
Expected: it trains. The page on dataset formats allows text-only rows in a vision dataset.
Cause: `_get_per_token_logps_and_entropies` cuts `pixel_values` for each batch of one generation,
and passes the slice to the model even if it is empty.
Since: trl 0.24.0, in GRPOTrainer too.

    python rloo_imageless_batch.py            # fails
    python rloo_imageless_batch.py --control  # both rows share a batch: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import transformers
from datasets import Dataset
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers
from trl import RLOOConfig, RLOOTrainer

CONTROL = "--control" in sys.argv
TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ '<image> ' if part.type == 'image' else part.text }}{% endfor %}"
)
WORDS = ["<pad>", "<s>", "</s>", "a", "b", "<image>"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}

core = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}))
core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=core,
    pad_token="<pad>",
    bos_token="<s>",
    eos_token="</s>",
    padding_side="left",
    extra_special_tokens={"image_token": "<image>"},
)
images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=16)
processor = transformers.LlavaProcessor(
    images, tokenizer, 8, "default", chat_template=TEMPLATE, num_additional_image_tokens=1
)
config = transformers.LlavaConfig(
    text_config={"model_type": "llama", "vocab_size": len(WORDS), **SIZES},
    vision_config={"model_type": "clip_vision_model", "image_size": 16, "patch_size": 8, **SIZES},
    image_token_index=5,
)
model = transformers.LlavaForConditionalGeneration(config)
picture = Image.new("RGB", (16, 16))
rows = [
    {"prompt": [{"role": "user", "content": "a"}], "images": [picture]},
    {"prompt": [{"role": "user", "content": "b"}], "images": []},
]

with tempfile.TemporaryDirectory() as folder:
    args = RLOOConfig(
        folder,
        use_cpu=True,
        bf16=False,
        max_steps=1,
        per_device_train_batch_size=4 if CONTROL else 2,
        gradient_accumulation_steps=1 if CONTROL else 2,
        beta=0.0,
        num_generations=2,
        max_completion_length=4,
        generation_kwargs={"suppress_tokens": [5]},
    )
    trainer = RLOOTrainer(
        model,
        reward_funcs=lambda completions, **_: list(map(float, range(len(completions)))),
        args=args,
        train_dataset=Dataset.from_list(rows),
        processing_class=processor,
    )
    trainer.train()
