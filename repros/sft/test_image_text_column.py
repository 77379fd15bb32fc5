"""SFTTrainer removes the `text` column of a vision dataset, and its collator then misses it.

The collator documents plain text beside images, but the trainer keeps only the columns of
conversations and of prompts with completions.
"""

from trl_compat.kit import Package, Raises, Versions, repro
from trl_compat.kit.pictures import Form, step_on


@repro(
    "sft-image-text-column",
    report="https://github.com/huggingface/trl/blob/v0.22.0/trl/trainer/sft_trainer.py",
    trainer="sft",
    family="llava",
    needs=[Package("pillow"), Versions("trl>=0.22", "images came with trl 0.22")],
    signature=Raises(KeyError, "Unexpected input keys in examples"),
    control={"remove_unused_columns": False},
    not_in={"ddp": "The columns are the same on each rank."},
)
def test_trains_on_plain_text_with_images(tiny, remove_unused_columns=True):
    step = step_on(tiny, Form(content="plain"), remove_unused_columns=remove_unused_columns)

    tiny.train(step.trainer)
