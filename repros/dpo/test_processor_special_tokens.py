"""DPOTrainer passes `add_special_tokens` to a LLaVA processor that does not take it.

trl 0.9.6 was written for the processor of Idefics2. With LLaVA's, the trainer cannot be built from
a dataset that has images. trl 0.12.2 does the same beside a transformers that is too old for it.
"""

from trl_compat.kit import Raises, Versions, repro


@repro(
    "dpo-processor-special-tokens",
    report="huggingface/trl#1939",
    trainer="dpo",
    needs=[Versions("trl>=0.9.6", lacks="DPO takes no images before trl 0.9.6")],
    strikes="trl==0.9.6 | trl==0.12.2 transformers<4.45",
    signature=Raises(
        TypeError,
        "unexpected keyword argument 'add_special_tokens'",
        at="trl/trainer/dpo_trainer.py",
    )
    # From transformers 4.45 the processor takes it, and gives no mask as that of Idefics2 does.
    | Raises(KeyError, "pixel_attention_mask", at="trl/trainer/dpo_trainer.py"),
    control={"images": False},
    no_fix="Behind it, trl 0.9.6 demands a `pixel_attention_mask` that LLaVA neither gives "
    "nor takes. Pin trl>=0.10.1, and with trl 0.12.2 pin transformers>=4.46.",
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
