"""DPO's table of samples looks for the prompts' text in a batch that has only token ids.

With `generate_during_eval=True` the evaluation reads `prompt` from a collated batch. The collator
of these releases passes on only tensors, so the first evaluation crashes.
"""

from trl_compat.kit import Option, Package, Raises, repro


@repro(
    "dpo-generate-prompt-key",
    report="huggingface/trl#2473",
    trainer="dpo",
    needs=[Package("wandb"), Option("generate_during_eval")],
    not_in={"fsdp": "DPO cannot generate under FSDP1, which all its stacks run."},
    signature=Raises(KeyError, "'prompt'", at=("trl/trainer/dpo_trainer.py", "evaluation_loop")),
    control={"generate_during_eval": False},
)
def test_evaluates_with_samples(tiny, generate_during_eval=True):
    rows = tiny.rows(4)
    trainer = tiny.trainer(
        generate_during_eval=generate_during_eval,
        report_to=["wandb"],
        remove_unused_columns=False,
        eval_dataset=tiny.dataset(rows),
        eval_strategy="steps",
        eval_steps=2,
        max_length=24,
        max_prompt_length=12,
    )

    trainer.train()

    assert len(tiny.logged(trainer, "eval_loss")) == 1
    if generate_during_eval:
        (table,) = tiny.wandb_tables()
        shown = {prompt for prompt, _policy, _reference in table["data"]}
        assert len(shown) == trainer.args.eval_batch_size
        assert shown <= {row["prompt"] for row in rows}
