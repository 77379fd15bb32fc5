"""DPO adds EOS to a conversation that its template has ended with EOS already.

Both completions get the second EOS, and its log-probability goes into the loss. The model is
trained on what follows the end of its turn, which it never generates.
"""

from trl_compat.kit import Versions, Violates, invariants, repro
from trl_compat.kit.models import EOS, TOKENS


class TwoEos(Violates):
    """A row that has lost its EOS breaks the same invariant, by another bug."""

    def matches(self, rank):
        endings = (violation.observed.split()[-2:] for violation in rank.violations)
        return super().matches(rank) and any(ending == ending[-1:] * 2 for ending in endings)


@repro(
    "dpo-double-eos",
    report="huggingface/trl#4481",
    trainer="dpo",
    signature=TwoEos("a row ends in one EOS"),
    control={"chat": False},
    needs=[Versions("trl>=0.12", lacks="conversational data came with trl 0.12")],
)
def test_ends_in_one_eos(tiny, chat=True):
    # One pair a batch, so that no column of it is padding alone.
    options = {"train_dataset": tiny.dataset(tiny.rows(chat=chat))}

    trainer = tiny.train(tiny.trainer(per_device_train_batch_size=1, **options))

    for row in tiny.fed(trainer):
        text = " ".join(TOKENS[id] for id in row.ids)
        once = text.count(EOS) == 1 and text.endswith(EOS)
        invariants.holds("a row ends in one EOS", once, expected="one final EOS", observed=text)
