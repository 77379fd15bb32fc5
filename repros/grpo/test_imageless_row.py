"""GRPO crashes on a vision dataset in which some rows have an empty list of images.

The docs allow such rows. GRPO turns their lists into `None`, which the processor refuses.
"""

from trl_compat.kit import Package, Raises, Versions, repro
from trl_compat.kit.pictures import Form, step_on


@repro(
    "grpo-imageless-row",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/trainer/grpo_trainer.py#L2794",
    trainer="grpo",
    family="qwen2_vl",
    needs=[Package("pillow"), Versions("trl>=0.24 transformers>=4.57", "rows cannot be mixed yet")],
    signature=Raises(TypeError, "only a single or a list of entries is supported"),
    control={"counts": (1, 1, 1, 1)},
    not_in={"ddp": "It needs both kinds of row on one rank."},
)
def test_trains_on_mixed_rows(tiny, counts=(1, 0, 1, 0)):
    step = step_on(tiny, Form(counts=counts))

    tiny.train(step.trainer)
