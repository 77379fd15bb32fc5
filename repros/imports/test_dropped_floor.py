"""trl 0.12.2 installs beside a transformers that is too old for it, and no trainer works.

That release put a ceiling on transformers, and lost the floor of 4.46 in doing so. On an older one
the trainers cannot be imported, or pass `processing_class` to a Trainer that does not know it.
"""

from trl_compat.kit import NoControl, Raises, repro

SFT = "trl/trainer/sft_trainer.py"


@repro(
    "import-dropped-floor",
    report="https://github.com/huggingface/trl/blob/v0.12.2/setup.py",
    trainer="sft",
    strikes="trl==0.12.2 transformers<4.46",
    signature=Raises(ImportError, "from 'transformers", at=SFT)
    | Raises(TypeError, "unexpected keyword argument 'processing_class'", at=SFT),
    control=NoControl("Every trainer is written for the newer Trainer."),
    no_fix="The trainers rely on much else of the newer Trainer. Pin transformers>=4.46.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
