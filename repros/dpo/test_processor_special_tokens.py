"""DPOTrainer passes `add_special_tokens` to a LLaVA processor that does not take it.

It has no fix: behind it, the same release also demands a `pixel_attention_mask` that LLaVA neither
gives nor takes. Pin trl 0.10.1 or later.
"""

from trl_compat.kit import Raises, Versions, repro


@repro(
    "dpo-processor-special-tokens",
    report="huggingface/trl#1939",
    trainer="dpo",
    needs=[Versions("trl>=0.9.6", lacks="DPO takes no images before trl 0.9.6")],
    strikes="trl==0.9.6 transformers<4.45",
    signature=Raises(
        TypeError,
        "unexpected keyword argument 'add_special_tokens'",
        at="trl/trainer/dpo_trainer.py",
    ),
    control={"images": False},
)
def test_prepares_images(tiny, images=True):
    options = {}
    if images:
        options = {
            "model": tiny.llava(),
            "ref_model": tiny.llava(),
            "tokenizer": tiny.llava_processor(),
            "train_dataset": tiny.pictured(),
        }

    trainer = tiny.trainer(**options)

    assert len(trainer.train_dataset) >= 2
