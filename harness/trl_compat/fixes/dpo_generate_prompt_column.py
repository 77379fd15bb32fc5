"""DPO's table of samples reads a `prompt` column that has been removed from the dataset.

Where the table is asked for, the column is now decoded back from the prompts' token ids. Needless
from trl 0.29, which has no such table.

Before trl 0.18 that error hides another: every rank logs the table, though only rank 0 has a wandb
run. The other ranks now still generate, to stay in step, but do not log.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._fix import Fix, Wrap


def _remove_unused_columns(
    original: Callable[..., Any], trainer: Any, dataset: Any, description: str | None = None
) -> Any:
    kept = original(trainer, dataset, description=description)
    wanted = str(description).lower() in ("evaluation", "test") and trainer.generate_during_eval
    # A subclass that prepares rows in its own way has no such ids, and makes its own table.
    if not wanted or "prompt" in kept.column_names or "prompt_input_ids" not in kept.column_names:
        return kept
    ids = list(kept["prompt_input_ids"])
    prompts = trainer.processing_class.batch_decode(ids, skip_special_tokens=True)
    return kept.add_column("prompt", prompts)


def _evaluation_loop(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    report_to = trainer.args.report_to
    if not trainer.is_world_process_zero():
        trainer.args.report_to = [name for name in report_to if name != "wandb"]
    try:
        return original(trainer, *args, **kwargs)
    finally:
        trainer.args.report_to = report_to


FIX = Fix(
    "dpo-generate-prompt-column",
    when="trl>=0.14,<0.29",
    wraps=(
        Wrap(
            "trl.trainer.dpo_trainer:DPOTrainer._remove_unused_columns",
            _remove_unused_columns,
            takes=("dataset", "description"),
        ),
        Wrap(
            "trl.trainer.dpo_trainer:DPOTrainer.evaluation_loop", _evaluation_loop, when="trl<0.18"
        ),
    ),
)
