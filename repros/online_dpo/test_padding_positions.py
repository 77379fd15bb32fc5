"""With learned positions, as in GPT-2, online trainers score a padded prompt at the wrong ones.

They pad prompts on the left. `generate` counts positions from a row's first token, but the pass
that scores the samples gets no `position_ids` and counts the padding too. So they train on other
log-probabilities than they sampled from. Rotary positions, as in Llama, are not affected.
"""

from trl_compat.kit import Violates, invariants, passes, repro

ALONE = "the model computes a row as it does alone"


@repro(
    "padding-shifts-positions",
    report="huggingface/trl#6800",
    trainer="online-dpo",
    also=["grpo", "rloo"],
    family="gpt2",
    signature=Violates(ALONE),
    control={"ragged": False},
    not_in={"ddp": "Padding is a matter of one batch."},
)
def test_padding_moves_no_row(tiny, ragged=True):
    rows = [{"prompt": "the " * row * ragged + "cats are "} for row in range(4)]
    options = {"per_device_train_batch_size": 4, "max_steps": 1}

    trainer = tiny.train(tiny.trainer(train_dataset=tiny.dataset(rows), **options))

    untrained = tiny.model()
    for row in tiny.fed(trainer):
        invariants.close(ALONE, row.hidden, passes.alone(untrained, row.ids, {}).hidden, 2e-4)
