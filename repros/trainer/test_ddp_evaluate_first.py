"""Under DDP, calling `evaluate()` before `train()` makes each rank train a model of its own.

Evaluation prepares the model without DDP. accelerate marks it as prepared and hands it back as it
is for training, so no gradient is ever shared, and what is saved has seen only rank 0's rows. A
trainer that has prepared a reference or a reward model by then is spared.
"""

from trl_compat.kit import Violates, repro


@repro(
    "ddp-evaluate-first",
    report="https://github.com/huggingface/accelerate/pull/3977",
    trainer="sft",
    also=["reward", "orpo", "cpo"],
    strikes_in=["ddp"],
    not_in=dict.fromkeys(("zero2", "zero3"), "Trainer cannot evaluate, then train, under ZeRO."),
    signature=Violates("the ranks hold the same weights"),
    control={"evaluate_first": False},
)
def test_ranks_train_one_model(tiny, evaluate_first=True):
    trainer = tiny.trainer(eval_dataset=tiny.dataset(4))
    if evaluate_first:
        trainer.evaluate()

    tiny.train(trainer)

    assert tiny.in_step(trainer)
