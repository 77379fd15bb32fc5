"""On a vision dataset with text-only rows, RLOO and GRPO crash on a batch that holds only those.

They cut the pixels of one generation into batches, and hand the model an empty tensor where a batch
has no image. The model then runs its image encoder on nothing.
"""

from trl_compat.kit import Package, Raises, Versions, repro
from trl_compat.kit.pictures import Form, step_on

IN_THE_ENCODER = "get_image_features"


@repro(
    "rloo-imageless-batch",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/trainer/rloo_trainer.py",
    trainer="rloo",
    also=["grpo"],
    family="qwen2_vl",
    needs=[Package("pillow"), Versions("trl>=0.24 transformers>=4.57", "rows cannot be mixed yet")],
    signature=Raises(ValueError, "expected a non-empty list of Tensors", at=IN_THE_ENCODER)
    | Raises(RuntimeError, "expected a non-empty list of Tensors", at=IN_THE_ENCODER)
    | Raises(RuntimeError, "cannot reshape tensor of 0 elements", at=IN_THE_ENCODER),
    control={"batches": 1},
    not_in={"ddp": "It needs both kinds of row on one rank."},
)
def test_trains_on_a_batch_without_images(tiny, batches=4):
    step = step_on(tiny, Form(counts=(1, 0, 0, 0)), batches)

    tiny.train(step.trainer)
