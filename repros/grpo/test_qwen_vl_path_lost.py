"""A Qwen2-VL model forgets where it was loaded from, so GRPO and RLOO cannot load its reference.

Its config stores the path on itself, and reads it from its text part.
"""

from trl_compat.kit import ONE_PROCESS, Raises, Versions, repro
from trl_compat.kit.plain_step import by_place


@repro(
    "qwen-vl-path-lost",
    report="https://github.com/huggingface/transformers/blob/v4.57.5/src/transformers/models/"
    "qwen2_vl/configuration_qwen2_vl.py#L332",
    trainer="grpo",
    also=["rloo"],
    family="qwen2_vl",
    needs=[Versions("trl>=0.20 transformers>=4.57", "it needs trl 0.20 and transformers 4.57")],
    signature=Raises(OSError, "Can't load the configuration of ''"),
    control={"beta": 0.0},
    not_in=ONE_PROCESS,
)
def test_loads_the_reference(tiny, beta=0.1):
    saved = tiny.model()
    (folder,) = tiny.folder.glob("model-*")
    loaded = type(saved).from_pretrained(str(folder))

    tiny.train(tiny.trainer(model=loaded, reward_model=by_place, beta=beta))
