"""trl 0.12.2 installs beside a transformers that is too old for its trainers.

That release put a ceiling on transformers, and lost the floor of 4.46 in doing so. On an older one
the trainers cannot be imported, or pass `processing_class` to a Trainer that does not know it. PPO
and RLOO, which skip Trainer's `__init__`, get as far as saving.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "import-dropped-floor",
    report="https://github.com/huggingface/trl/blob/v0.12.2/setup.py",
    trainer="sft",
    also=("dpo", "kto", "orpo", "cpo", "reward", "online-dpo", "ppo", "rloo"),
    strikes="trl==0.12.2 transformers<4.46",
    signature=Raises(ImportError, "name 'BaseImageProcessor' from 'transformers'", at="<module>")
    | Raises(ModuleNotFoundError, "'transformers.utils.deprecation'", at="<module>")
    | Raises(ImportError, "name 'is_liger_kernel_available'", at="trl/trainer/sft_trainer.py")
    | Raises(TypeError, "unexpected keyword argument 'processing_class'", at="__init__")
    | Raises(AttributeError, "Trainer' object has no attribute 'tokenizer'", at="_save"),
    control=NoControl("Every trainer is written for the newer Trainer."),
    no_fix="The trainers rely on much else of the newer Trainer. Pin transformers>=4.46.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
