# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0", "pillow==13.0.0",
# ]
# ///
"""SFTTrainer removes the `text` column of a vision dataset, and its collator then raises.

What happens: a KeyError says that the only key is `images`.
Expected: it trains. `DataCollatorForVisionLanguageModeling` documents a `text` key.
Cause: `_set_signature_columns_if_needed` leaves `dataset_text_field` out of a vision dataset's
columns.
Since: trl 0.22.0.

    python sft_image_text_column.py            # fails
    python sft_image_text_column.py --control  # keeps unused columns: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import transformers
from datasets import Dataset
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers
from trl import SFTConfig, SFTTrainer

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
rows = [{"text": "<image> a b", "images": [picture]}]

with tempfile.TemporaryDirectory() as folder:
    args = SFTConfig(
        folder, use_cpu=True, bf16=False, max_steps=1, remove_unused_columns=not CONTROL
    )
    trainer = SFTTrainer(
        model, args=args, train_dataset=Dataset.from_list(rows), processing_class=processor
    )
    trainer.train()
