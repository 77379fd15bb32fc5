"""With label smoothing or a `compute_loss_func`, SFT crashes at its first step.

Trainer then keeps the labels from the model, and the default loss, `chunked_nll`, needs them there.
"""

from trl_compat.kit import Raises, repro


@repro(
    "sft-chunked-without-labels",
    report="https://github.com/huggingface/trl/blob/v1.14.1/trl/trainer/sft_trainer.py#L1843",
    trainer="sft",
    signature=Raises(AttributeError, "has no attribute 'num_valid_tokens'"),
    control={"smoothing": 0.0},
    only_with=["label_smoothing_factor", "compute_loss_func"],
)
def test_trains_with_smoothing(tiny, smoothing=0.1):
    tiny.train(tiny.trainer(label_smoothing_factor=smoothing))
