"""Under DeepSpeed, the gradient is too small by the number of accumulation steps, or its square.

Trainer has divided the loss already, and tells DeepSpeed not to. DeepSpeed divides the gradient of
each of the model's outputs all the same. The logged loss is right.
"""

import dataclasses
import itertools

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro


@repro(
    "deepspeed-scale-ignored",
    report="https://github.com/deepspeedai/DeepSpeed/pull/7724",
    strikes_in=["zero2", "zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Violates("accumulation does not shrink the update"),
    control={"steps": 1},
)
def test_accumulating_gives_the_same_update(tiny, steps=4):
    tiny.case = dataclasses.replace(tiny.case, trainer="sft")  # Any trainer would do.
    batch = tiny.tokenizer()(["cats are good", "dogs are bad"], return_tensors="pt")

    def update(steps):
        places = itertools.cycle(range(steps))

        def collate(rows):  # Only the last batch has labels, which no other bug drops.
            labels = batch["input_ids"].clone()
            return {**batch, "labels": labels if next(places) == steps - 1 else labels.fill_(-100)}

        options = {"train_dataset": tiny.dataset(32), "data_collator": collate, "max_steps": 1}
        trainer = tiny.trainer(gradient_accumulation_steps=steps, **options, **PLAIN_SGD)
        trainer.train()
        return tiny.update(trainer)

    invariants.accumulated(update(steps), update(1), 1e-4)
