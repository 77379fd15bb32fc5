"""With Gemma 3 and images, GRPO and RLOO score samples with token types that are one place off.

They take the types from a second call of the processor, which adds a BOS to a text that has one
from the template. So an image's first token is left out of its two-way attention, and the token
after the image is taken in. They train on other log-probabilities than they sampled from.
"""

from trl_compat.kit import Package, Versions, Violates, repro
from trl_compat.kit.pictures import Form, step_on


@repro(
    "grpo-token-types-shifted",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/trainer/grpo_trainer.py#L2794",
    trainer="grpo",
    also=["rloo"],
    family="gemma3",
    needs=[Package("pillow"), Versions("trl>=0.24", "GRPO passes token types from trl 0.24")],
    signature=Violates("the model computes a row as it does alone"),
    control={"adds_bos": False},
    not_in={"ddp": "The inputs are a matter of one batch."},
)
def test_token_types_mark_the_image(tiny, adds_bos=True):
    import tokenizers

    step = step_on(tiny, Form("image"))
    if not adds_bos:
        core = step.trainer.processing_class.tokenizer.backend_tokenizer
        core.post_processor = tokenizers.processors.TemplateProcessing(single="$A")

    tiny.train(step.trainer)

    step.check_passes()
