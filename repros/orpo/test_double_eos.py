"""ORPO and CPO add a second EOS to each answer of a ChatML conversation.

They add EOS unless it is the last token, and ChatML writes a newline after it. The model is trained
on what follows the end of its turn, which it never generates.
"""

from trl_compat.kit import Versions, Violates, one_step, promised, repro, samples, subwords


@repro(
    "orpo-double-eos",
    report="https://github.com/huggingface/trl/blob/v1.20.0/trl/experimental/utils.py#L740",
    trainer="orpo",
    also=["cpo"],
    signature=Violates("a row ends in one EOS"),
    control={"template": "inst"},
    needs=[Versions("trl>=0.12", lacks="conversational data came with trl 0.12")],
)
def test_ends_in_one_eos(tiny, template="chatml"):
    tokenizer, chats = subwords.tokenizer(template), one_step.dataset(tiny, samples.chats())

    trainer = one_step.run(tiny, tokenizer, chats, per_device_train_batch_size=2)

    for row in tiny.fed(trainer):
        promised.ends_once(tokenizer, row.ids)
