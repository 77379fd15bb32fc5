"""SFT adds no EOS to plain text in a column of another name, so the model never learns to stop.

It looks for a column called `text`, and not for the one that `dataset_text_field` names.
"""

from trl_compat.kit import Versions, Violates, one_step, repro, samples, subwords


@repro(
    "sft-text-field-no-eos",
    report="https://github.com/huggingface/trl/blob/v1.14.1/trl/trainer/sft_trainer.py#L1525",
    trainer="sft",
    needs=[Versions("trl>=0.13", "it is written for the dataset formats of trl 0.13 on")],
    signature=Violates("this form gives the same tokens"),
    control={"column": "text"},
    only_with=["dataset_text_field"],
)
def test_ends_the_text(tiny, column="body"):
    plain = one_step.dataset(tiny, samples.plain())
    named = samples.dataset([{column: row["text"]} for row in plain])

    trainer = one_step.run(tiny, subwords.tokenizer(), named, dataset_text_field=column)

    one_step.same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), plain))
