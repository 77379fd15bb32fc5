"""OnlineDPO's `generation_kwargs` cannot be given on the command line.

The option is declared as a dict alone, so the parser calls `dict` on the text.
"""

from trl_compat.kit import ONE_PROCESS, Option, Raises, command, invariants, repro, trainers


@repro(
    "online-dpo-generation-flag",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/experimental/online_dpo/"
    "online_dpo_config.py#L225",
    trainer="online-dpo",
    needs=[Option("generation_kwargs")],
    not_in=ONE_PROCESS,
    signature=Raises("CommandLineError", "generation-kwargs: invalid dict value"),
    control={"in_file": True},
    only_with=["generation_kwargs"],
)
def test_reads_json(tiny, in_file=False):
    import trl

    options = {"output_dir": "out", "bf16": False, "generation_kwargs": {"min_new_tokens": 4}}
    words = command.as_file(tiny.folder, options) if in_file else command.as_flags(options)

    with command.exits_as_errors():
        (config,) = trl.TrlParser([trainers.load("online-dpo").config]).parse_args_and_config(words)

    invariants.equal("the parser gives the value", config.generation_kwargs, {"min_new_tokens": 4})
