"""With Gemma 3 and images, OnlineDPOTrainer drops the processor's `token_type_ids`.

They tell the model to let an image's tokens attend to each other in both directions. Without them
it samples and trains with another attention than it was made for. Some releases of transformers
refuse to train without them.
"""

import dataclasses

from trl_compat.kit import Package, Raises, Versions, Violates, repro
from trl_compat.kit.pictures import Form, step_on


@repro(
    "online-dpo-token-types",
    report="https://github.com/huggingface/trl/blob/v0.23.0/trl/trainer/online_dpo_trainer.py",
    trainer="online-dpo",
    family="gemma3",
    needs=[
        Package("pillow"),
        Versions("trl>=1.16", "before trl 1.16, OnlineDPO cannot give Gemma 3 images at all"),
    ],
    signature=Violates("generation gets each input that the processor gives")
    | Raises(ValueError, "`token_type_ids` is required", at="_forward"),
    control={"family": "llava"},
    not_in={"ddp": "The inputs are a matter of one batch."},
)
def test_the_model_gets_token_types(tiny, family="gemma3"):
    tiny.case = dataclasses.replace(tiny.case, family=family)
    step = step_on(tiny, Form("image"))

    tiny.train(step.trainer)

    step.check_passes()
