"""With GPT-2, SFT's loss is divided by a count that includes each row's first token.

Trainer leaves that token out only for a model whose class name tells it that labels are shifted,
which `GPT2LMHeadModel` does not. The loss and the gradient are too small by one token a row.
"""

from trl_compat.kit import Versions, Violates, invariants, repro

COUNTED = "the loss is as defined"


@repro(
    "sft-gpt2-token-count",
    report="https://github.com/huggingface/transformers/blob/v5.27.0/src/transformers/trainer.py#L543",
    trainer="sft",
    family="gpt2",
    needs=[
        Versions("transformers>=5.10.1", "before 5.10.1, `sft-first-token-count` strikes any model")
    ],
    signature=Violates(COUNTED),
    control={"first_label": False},
    not_in={"ddp": "It compares the logged loss with that of one batch."},
)
def test_logs_the_mean_over_predicted_tokens(tiny, first_label=True):
    batch = tiny.tokenizer()(["cats are good", "dogs are bad"], return_tensors="pt")
    batch["labels"] = batch["input_ids"].clone()
    if not first_label:
        batch["labels"][:, 0] = -100

    trainer = tiny.train(tiny.trainer(data_collator=lambda rows: dict(batch), max_steps=1))

    invariants.close(COUNTED, tiny.losses(trainer), tiny.model()(**batch).loss, 1e-3)
