"""trl cannot be imported without packages that are meant to be optional.

It asks a private function of transformers what is installed. From 5.3 the answer is a pair, and
even `(False, None)` is true, so trl imports vLLM's Ascend plugin, weave, mergekit and the like.
"""

import functools
import operator

from trl_compat.kit import NoControl, Raises, Versions, repro

#: Each extra, and a file that imports it if it seems to be there.
EXTRAS = [
    ("liger_kernel", "trl/trainer/sft_trainer.py"),
    ("joblib", "bco_trainer.py"),
    ("llm_blender", "judges.py"),
    ("mergekit", "trl/mergekit_utils.py"),
    ("weave", "trl/trainer/callbacks.py"),
    ("vllm_ascend", "vllm_client.py"),
    ("vllm", "vllm_client.py"),
]


@repro(
    "import-missing-extras",
    report="huggingface/trl#5271",
    needs=[Versions("trl>=0.10", lacks="trl has no module of callbacks before 0.10")],
    signature=functools.reduce(
        operator.or_,
        (
            # A lazy module re-raises the import error as a RuntimeError.
            Raises(error, f"No module named '{extra}'", at=file)
            for extra, file in EXTRAS
            for error in (ModuleNotFoundError, RuntimeError)
        ),
    ),
    control=NoControl("The import is all there is to it."),
    not_in={"ddp": "An import involves no other rank."},
)
def test_imports_the_callbacks_that_trainers_use():
    import transformers
    from trl.trainer.callbacks import SyncRefModelCallback

    assert issubclass(SyncRefModelCallback, transformers.TrainerCallback)
