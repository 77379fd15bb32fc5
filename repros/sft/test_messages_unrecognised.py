"""With datasets 4, SFTTrainer no longer sees that a dataset holds conversations.

It compares the type of the `messages` column with a Python list, and datasets 4 calls that type
`List`. SFT then looks for a column of plain text.
"""

from trl_compat.kit import Raises, Versions, repro


@repro(
    "sft-messages-unrecognised",
    report="https://github.com/huggingface/trl/blob/v0.14.0/trl/extras/dataset_formatting.py#L24",
    trainer="sft",
    also=["gkd"],
    needs=[Versions("trl>=0.7.10", lacks="conversational data came with trl 0.7.10")],
    signature=Raises(KeyError, "'text'", at="trl/trainer/sft_trainer.py")
    | Raises(ValueError, "didn't pass a `dataset_text_field`", at="trl/trainer/sft_trainer.py"),
    control={"chat": False},
    # The versions current at the release of datasets 4 have other bugs with these releases of trl.
    beside="transformers==4.46.3 peft==0.13.2",
)
def test_trains_on_conversations(tiny, chat=True):
    tiny.train(tiny.trainer(train_dataset=tiny.dataset(tiny.rows(chat=chat))))
