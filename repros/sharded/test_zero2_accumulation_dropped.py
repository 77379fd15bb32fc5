"""Under ZeRO-2, gradient accumulation trains on the last batch of each update alone.

Each batch's gradient overwrites the sum of those before it. The logged loss is that of all the
batches, so nothing looks wrong. ZeRO-3, and ZeRO-2 with its optimizer offloaded, are spared.
"""

import dataclasses
import itertools

from trl_compat.kit import PLAIN_SGD, Violates, invariants, repro

COUNTS = "each batch of an update counts"


@repro(
    "zero2-accumulation-dropped",
    report="huggingface/accelerate#3877",
    strikes_in=["zero2"],
    clear_in=["zero3"],
    only_with=["gradient_accumulation_steps"],
    signature=Violates(COUNTS) | Violates("accumulation does not shrink the update"),
    control={"steps": 1},
)
def test_the_first_batch_counts(tiny, steps=4):
    tiny.case = dataclasses.replace(tiny.case, trainer="sft")  # Any trainer would do.
    batch = tiny.tokenizer()(["cats are good", "dogs are bad"], return_tensors="pt")

    def update(steps):
        places = itertools.cycle(range(steps))

        def collate(rows):  # Only an update's first batch has labels.
            labels = batch["input_ids"].clone()
            return {**batch, "labels": labels if next(places) == 0 else labels.fill_(-100)}

        options = {"train_dataset": tiny.dataset(32), "data_collator": collate, "max_steps": 1}
        trainer = tiny.trainer(gradient_accumulation_steps=steps, **options, **PLAIN_SGD)
        trainer.train()
        return tiny.update(trainer)

    moved = float(update(steps).norm())

    invariants.holds(COUNTS, moved > 0, expected="> 0", observed=moved)
