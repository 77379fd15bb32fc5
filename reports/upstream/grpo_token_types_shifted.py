# /// script
# requires-python = "==3.11.*"
# dependencies = [
#   "trl==1.20.0", "transformers==5.27.0", "accelerate==1.16.0",
#   "datasets==5.2.0", "tokenizers==0.23.3", "torch==2.15.0", "pillow==13.0.0",
# ]
# ///
"""GRPOTrainer scores Gemma 3's samples with `token_type_ids` that are one place off.

What happens: the types have one column more than the ids, and mark the wrong tokens as the image.
Nothing raises, and the log-probabilities are not those of the policy that sampled.
Expected: the types mark the image's tokens, as they do during generation.
Cause: `_generate_and_score_completions` calls the processor again on the templated text, without
`add_special_tokens=False`. Gemma's template writes a BOS, and its tokenizer adds another.
Since: trl 0.24.0, in RLOOTrainer too.

    python grpo_token_types_shifted.py            # fails
    python grpo_token_types_shifted.py --control  # the tokenizer adds no BOS: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"

import transformers
from datasets import Dataset
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from trl import GRPOConfig, GRPOTrainer

CONTROL = "--control" in sys.argv
TEMPLATE = (
    "<s>{% for part in messages[0].content %}"
    "{{ '<boi> ' if part.type == 'image' else part.text }}{% endfor %}"
)
WORDS = ["<pad>", "<s>", "</s>", "a", "b", "<image>", "<boi>", "<eoi>"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}

core = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}))
core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
if not CONTROL:
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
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

with tempfile.TemporaryDirectory() as folder:
    args = GRPOConfig(
        folder,
        use_cpu=True,
        bf16=False,
        max_steps=1,
        per_device_train_batch_size=2,
        num_generations=2,
        max_completion_length=4,
        generation_kwargs={"suppress_tokens": [5, 6, 7]},
    )
    trainer = GRPOTrainer(
        model,
        reward_funcs=lambda completions, **_: list(map(float, range(len(completions)))),
        args=args,
        train_dataset=Dataset.from_list(rows),
        processing_class=processor,
    )
    trainer.train()

marked, image = (
    calls[-1]["token_type_ids"][0].tolist(),
    (calls[-1]["input_ids"][0] == 5).long().tolist(),
)
assert marked == image, f"The token types do not mark the image.\ntypes: {marked}\nimage: {image}"
