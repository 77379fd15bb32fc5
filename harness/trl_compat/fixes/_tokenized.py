"""Corrects the rows of a trainer that has tokenized its datasets.

It is a pass of its own. A patch of trl's tokenizing function would leave the key of the `datasets`
cache as it was, and the rows that an earlier run got wrong would be loaded again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

#: A row, to those of its columns that it looks at, corrected.
Correction = Callable[[Any], dict[str, Any]]


def correct(trainer: Any, columns: Sequence[str], correction: Correction) -> None:
    def corrected(dataset: Any) -> Any:
        if isinstance(dataset, dict):
            return {name: corrected(part) for name, part in dataset.items()}
        return _corrected(dataset, list(columns), correction)

    # One rank writes the cache, and the others load it.
    with trainer.accelerator.local_main_process_first():
        trainer.train_dataset = corrected(trainer.train_dataset)
        trainer.eval_dataset = corrected(trainer.eval_dataset)


def _corrected(dataset: Any, columns: list[str], correction: Correction) -> Any:
    import datasets

    if isinstance(dataset, datasets.IterableDataset):
        return dataset.map(lambda row: correction(row) if set(columns) <= set(row) else {})
    if not isinstance(dataset, datasets.Dataset) or not set(columns) <= set(dataset.column_names):
        return dataset
    if all(correction(row) == row for row in dataset.with_format(None).select_columns(columns)):
        return dataset
    # Rows with images overflow Arrow's offsets unless they are written a few at a time.
    at_a_time = 10 if "pixel_values" in dataset.column_names else 1000
    return dataset.with_format(None).map(correction, writer_batch_size=at_a_time)
