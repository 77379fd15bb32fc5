"""DPO of LLaVA with LoRA, with two processes to prepare the images (huggingface/trl#1964).

    trl-compat run -- python examples/dpo_llava.py

Alone, on trl 0.10.1 with transformers 4.41.2 and more than one core, `map` stays at 0% for ever.
"""

import argparse

import toy
import transformers
from datasets import Dataset, Image, Sequence
from peft import LoraConfig
from PIL.Image import new as new_image
from trl import DPOConfig, DPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--output-dir", default="outputs/dpo-llava")
options = parser.parse_args()

SIDE = 336  # As in LLaVA 1.5.
processor = transformers.LlavaProcessor(
    transformers.CLIPImageProcessor(size=SIDE, crop_size=SIDE),
    toy.tokenizer(transformers.LlamaTokenizerFast),
)
vision = transformers.CLIPVisionConfig(
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=2,
    num_attention_heads=2,
    image_size=SIDE,
    patch_size=56,
)
model = transformers.LlavaForConditionalGeneration(
    transformers.LlavaConfig(
        vision.to_dict(),
        toy.config().to_dict(),
        image_token_index=toy.SPECIAL.index("<image>"),
        pad_token_id=processor.tokenizer.pad_token_id,
    )
)

rows = [
    {**pair, "prompt": f"<image> {pair['prompt']}", "images": [new_image("RGB", (SIDE, SIDE), hue)]}
    for pair, hue in zip(toy.preferences(), ("red", "green", "blue", "white"), strict=False)
]
# The hang needs tensor work on several threads before the workers are forked. Loading a model of
# real size does that, and so does this look at the first row.
first = processor(text=rows[0]["prompt"], images=rows[0]["images"])
print("One image is", tuple(first["pixel_values"].shape))

trainer = DPOTrainer(
    model=model,
    tokenizer=processor,
    train_dataset=Dataset.from_list(rows).cast_column("images", Sequence(Image())),
    peft_config=LoraConfig(r=4, target_modules=["q_proj", "v_proj"]),
    args=DPOConfig(
        options.output_dir,
        dataset_num_proc=2,
        per_device_train_batch_size=2,
        num_train_epochs=2,
        learning_rate=1e-2,
        logging_steps=1,
        max_length=64,
        max_prompt_length=32,
        remove_unused_columns=False,
        report_to="none",
    ),
)
trainer.train()
trainer.save_model()
trainer.save_state()
