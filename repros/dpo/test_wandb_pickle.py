"""DPO's table of samples cannot be logged to wandb while the progress bar is on.

With `generate_during_eval=True` trl logs a `wandb.Table`. Once logged, the table holds a lock, and
the progress bar's callback deep-copies the logs. The run crashes at its first evaluation.
"""

from pathlib import Path

from trl_compat.kit import Option, Package, Raises, repro


@repro(
    "dpo-wandb-pickle",
    report="huggingface/trl#1849",
    trainer="dpo",
    needs=[Package("wandb"), Option("generate_during_eval")],
    not_in={"fsdp": "DPO cannot generate under FSDP1, which all its stacks run."},
    signature=Raises(TypeError, "cannot pickle '_thread.lock' object", at=("on_log", "deepcopy")),
    control={"generate_during_eval": False},
)
def test_logs_samples_while_training(tiny, generate_during_eval=True):
    trainer = tiny.trainer(
        generate_during_eval=generate_during_eval,
        report_to=["wandb"],
        remove_unused_columns=False,
        disable_tqdm=False,
        eval_dataset=tiny.dataset(4),
        eval_strategy="steps",
        eval_steps=2,
        save_strategy="steps",
        save_steps=2,
        max_steps=3,
        max_length=24,
        max_prompt_length=12,
    )

    trainer.train()

    assert len(tiny.logged(trainer, "eval_loss")) == 1
    assert tiny.in_step(trainer)
    assert Path(trainer.args.output_dir, "checkpoint-2", "trainer_state.json").exists()
    assert "ProgressCallback" in trainer.callback_handler.callback_list
    if generate_during_eval:
        (table,) = tiny.wandb_tables()
        assert len(table["data"]) == trainer.args.eval_batch_size
