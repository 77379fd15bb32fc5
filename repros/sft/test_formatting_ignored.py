"""SFT ignores `formatting_func` if the dataset has a `messages` or a `prompt` column.

The function is called and its result stored as `text`, but those columns come first when the rows
are tokenized. The model is trained on another text than the one that was asked for.
"""

from trl_compat.kit import Violates, data, invariants, repro
from trl_compat.kit.models import TOKENS


def shorten(turns):
    return f"truly {turns[-1]['content']}"


@repro(
    "sft-formatting-ignored",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/trainer/sft_trainer.py#L1444",
    trainer="sft",
    signature=Violates("the formatted text is trained on"),
    control={"column": "turns"},
    only_with=["formatting_func"],
)
def test_trains_on_the_formatted_text(tiny, column="messages"):
    chats = [{column: data.as_chat(row)["messages"]} for row in data.texts(8)]

    def formatted(row):
        batched = isinstance(row[column][0], list)  # Early releases pass a batch.
        return list(map(shorten, row[column])) if batched else shorten(row[column])

    trainer = tiny.train(tiny.trainer(train_dataset=tiny.dataset(chats), formatting_func=formatted))

    for row in tiny.fed(trainer):
        words = [TOKENS[id] for id in row.ids]
        invariants.equal("the formatted text is trained on", words[1], "truly")
