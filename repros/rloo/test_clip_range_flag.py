"""RLOO's `reward_clip_range` cannot be given on the command line.

The parser knows lists and not tuples. It takes one word, and splits that into its characters.
"""

from trl_compat.kit import ONE_PROCESS, Raises, Versions, command, invariants, repro, trainers


@repro(
    "rloo-clip-range-flag",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/trainer/rloo_config.py#L547",
    trainer="rloo",
    needs=[Versions("trl>=0.22", "the option became a range with trl 0.22")],
    not_in=ONE_PROCESS,
    signature=Raises(ValueError, "not used by the HfArgumentParser: ['0.1']"),
    control={"in_file": True},
    only_with=["reward_clip_range"],
)
def test_reads_a_range(tiny, in_file=False):
    import trl

    options = {"output_dir": "out", "bf16": False, "reward_clip_range": [-0.1, 0.1]}
    words = command.as_file(tiny.folder, options) if in_file else command.as_flags(options)

    with command.exits_as_errors():
        (config,) = trl.TrlParser([trainers.load("rloo").config]).parse_args_and_config(words)

    invariants.equal("the parser gives the value", list(config.reward_clip_range), [-0.1, 0.1])
