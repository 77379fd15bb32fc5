"""How rows are split into batches, steps and ranks does not change what any trainer computes."""

from trl_compat.kit import ALL, OFFLINE, ONE_PROCESS, PLAIN_SGD, Option, contract, invariants, spy
from trl_compat.kit.exemptions import EXEMPT

#: fp32 sums in another order.
NOISE = 1e-4
#: Logs are rounded to four decimals.
LOG_NOISE = 1e-3


def whole_batch(tiny, rows, *, at_once=True, **options):
    """Two steps, each on the same rows of unequal length."""
    if tiny.case.trainer == "cpo":
        options["cpo_alpha"] = 0.0  # Leaves out a term like ORPO's.
    share = rows // tiny.ranks.count
    trainer = tiny.trainer(
        train_dataset=tiny.dataset(rows),
        per_device_train_batch_size=share if at_once else 1,
        gradient_accumulation_steps=1 if at_once else share,
        **PLAIN_SGD,
        **options,
    )
    return tiny.train(trainer)


@contract(
    "accumulation",
    trainers=ALL,
    sharded=True,
    exempt=EXEMPT["batch splitting"],
    needs_of={"cpo": [Option("cpo_alpha")]},
)
def test_accumulation(tiny):
    """Accumulating N batches of one row gives the update of one batch of N rows."""
    rows = 4 * tiny.ranks.count
    at_once, accumulated = (whole_batch(tiny, rows, at_once=way) for way in (True, False))

    invariants.accumulated(tiny.update(accumulated), tiny.update(at_once), NOISE)


@contract("repeated-batch", trainers=["kto", "orpo"])
@contract("repeated-batch", trainers=["bco", "prm"], not_in=ONE_PROCESS, thorough=True)
def test_accumulating_one_batch(tiny):
    """Accumulating the same batch four times gives the update of that batch alone."""
    once, accumulated = (
        tiny.train(
            tiny.trainer(
                train_dataset=tiny.dataset(tiny.rows(1) * 8 * tiny.ranks.count),
                gradient_accumulation_steps=steps,
                max_steps=1,
                **PLAIN_SGD,
            )
        )
        for steps in (1, 4)
    )

    invariants.accumulated(tiny.update(accumulated), tiny.update(once), NOISE)


ACROSS_RANKS = {
    "exempt": EXEMPT["batch splitting"],
    "needs_of": {"cpo": [Option("cpo_alpha")]},
    "not_in": {"single": "It compares several ranks with one."},
}


@contract("ranks", trainers=ALL, sharded=True, **ACROSS_RANKS)
def test_ranks_give_the_same_update(tiny):
    """Several ranks give the update of one process with the same global batch."""
    rows = 4 * tiny.ranks.count
    alone = tiny.ranks.alone(lambda: tiny.update(whole_batch(tiny, rows)))

    together = tiny.update(whole_batch(tiny, rows))

    invariants.close("ranks give the same update", together, alone, NOISE)


@contract("rank-metrics", trainers=ALL, **ACROSS_RANKS)
def test_ranks_log_the_same_metrics(tiny):
    """Several ranks log the metrics of one process with the same global batch."""
    rows = 4 * tiny.ranks.count

    def first_log():
        # A reference that differs, so that the first step's rewards are not all zero.
        options = {"ref_model": tiny.model(seed=1)} if tiny.takes("ref_model") else {}
        return whole_batch(tiny, rows, max_steps=1, **options).state.log_history[0]

    alone, together = tiny.ranks.alone(first_log), first_log()

    # The mean of the logits includes padding, so it depends on how rows are batched.
    for name in sorted(name for name in alone if "logits" not in name):
        if tiny.ranks.mine == 0:
            invariants.close(f"ranks log the same {name}", together[name], alone[name], LOG_NOISE)


@contract("batch-invariance", trainers=ALL)
def test_a_row_does_not_depend_on_its_batch(tiny):
    """A row's hidden states, loss and log-probability depend on neither neighbours nor padding."""
    import torch

    name = tiny.case.trainer
    trainer = tiny.train(tiny.trainer(per_device_train_batch_size=4, max_steps=1))
    untrained = spy.body(tiny.trainee())

    for row in tiny.fed(trainer):
        alone = untrained(input_ids=torch.tensor([row.ids]))[0]
        invariants.close("padding does not reach a row", row.hidden, alone, NOISE)
    if name in OFFLINE and tiny.ranks.count == 1:  # Across ranks, this is `rank-metrics`.
        evaluation_is_the_mean_of_its_rows(tiny)


def evaluation_is_the_mean_of_its_rows(tiny):
    name = tiny.case.trainer
    # KTO needs two rows in a batch.
    size = 2 if name == "kto" else 1
    rows = tiny.rows(4)
    apart = tiny.trainer(eval_dataset=tiny.dataset(rows), per_device_eval_batch_size=size)
    together = tiny.trainer(eval_dataset=tiny.dataset(rows), per_device_eval_batch_size=4)
    metric = "eval_loss" if name in ("sft", "reward") else "eval_logps/chosen"

    def evaluated(trainer, *dataset):
        trainer.evaluate(*dataset)
        # Whether it is also returned is another matter. KTO began with a slash after the prefix.
        return (tiny.logged(trainer, metric) or tiny.logged(trainer, metric.replace("_", "/")))[-1]

    if name == "sft":
        # Its loss is a mean over tokens, so a row weighs as much as it is long.
        prepared = apart.eval_dataset
        losses = [evaluated(apart, prepared.select([n])) for n in range(4)]
        lengths = [len(ids) - 1 for ids in prepared["input_ids"]]
        expected = sum(loss * n for loss, n in zip(losses, lengths)) / sum(lengths)
    else:
        expected = evaluated(apart)

    observed = evaluated(together)

    invariants.close("a row's loss does not depend on its batch", observed, expected, NOISE)
