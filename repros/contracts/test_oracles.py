"""The SFT, DPO and Reward losses are what their definitions say, written here in plain torch."""

import math

from trl_compat.kit import ONE_PROCESS, PLAIN_SGD, Option, contract, data, invariants
from trl_compat.kit.models import BOS, EOS, TOKENS

NOISE = 1e-4
#: Logs are rounded to four decimals.
LOG_NOISE = 2e-4


@contract("oracle", trainers=["sft"], not_in=ONE_PROCESS)
def test_sft_loss(tiny):
    """The loss is the mean cross-entropy of all the tokens in the batch."""
    rows = [{"text": row["text"] + EOS} for row in tiny.rows(4)]
    trainer, model = one_step(tiny, rows), tiny.model()

    logps = [log_probs(model, [BOS, *words(row["text"])]) for row in rows]

    same(tiny, trainer, model, -sum(logp.sum() for logp in logps) / sum(map(len, logps)))


@contract("oracle", trainers=["dpo"], not_in=ONE_PROCESS)
def test_dpo_loss(tiny):
    """The loss is the mean of -log sigmoid(beta x the chosen log-ratio less the rejected)."""
    import torch

    rows, reference = tiny.rows(4), tiny.model(seed=1)
    trainer, model = one_step(tiny, rows, ref_model=tiny.model(seed=1), beta=0.3), tiny.model()
    # trl 0.12 stopped adding BOS on purpose, and later releases add it again.
    bos = [BOS] * (TOKENS[tiny.fed(trainer)[0].ids[0]] == BOS)

    def log_ratio(row, side):
        answer = [*words(row[side]), EOS]
        text = [*bos, *words(row["prompt"]), *answer]
        return (log_probs(model, text) - log_probs(reference, text))[-len(answer) :].sum()

    margins = torch.stack([log_ratio(row, "chosen") - log_ratio(row, "rejected") for row in rows])

    same(tiny, trainer, model, -torch.nn.functional.logsigmoid(0.3 * margins).mean())


@contract("oracle", trainers=["reward"], not_in=ONE_PROCESS)
def test_reward_loss(tiny):
    """The loss is -log sigmoid(the chosen score less the rejected), averaged over pairs."""
    import torch

    trainer, model = one_step(tiny, tiny.rows(4)), tiny.scorer()
    # Newer releases add EOS on purpose.
    eos = [EOS] * (TOKENS[tiny.fed(trainer)[0].ids[-1]] == EOS)

    def score(row, side):
        return model(input_ids=ids([BOS, *words(row["prompt"] + row[side]), *eos])).logits.sum()

    margins = torch.stack([score(r, "chosen") - score(r, "rejected") for r in data.preferences(4)])

    same(tiny, trainer, model, -torch.nn.functional.logsigmoid(margins).mean())


@contract("first-loss", trainers=["dpo"])
def test_first_dpo_loss(tiny):
    """With no reference model given, the policy starts as its own reference: the loss is ln 2."""
    trainer = tiny.train(tiny.trainer(ref_model=None))

    invariants.close("the first DPO loss is ln 2", tiny.losses(trainer)[0], math.log(2), LOG_NOISE)


@contract("precompute", trainers=["dpo", "kto"], needs=[Option("precompute_ref_log_probs")])
def test_precomputed_reference(tiny):
    """Computing the reference's log-probabilities beforehand changes nothing."""
    precomputed, live = (
        tiny.train(
            tiny.trainer(
                ref_model=None,
                precompute_ref_log_probs=precompute,
                # The whole set in each step: precomputing may draw on the generator that shuffles.
                train_dataset=tiny.dataset(4 * tiny.ranks.count),
                per_device_train_batch_size=4,
                max_steps=3,
                **PLAIN_SGD,
            )
        )
        for precompute in (True, False)
    )

    invariant = "precomputed reference log-probs change nothing"
    invariants.close(invariant, tiny.update(precomputed), tiny.update(live), NOISE)


def one_step(tiny, rows, **options):
    options |= {"per_device_train_batch_size": len(rows), "max_steps": 1, **PLAIN_SGD}
    return tiny.train(tiny.trainer(train_dataset=tiny.dataset(rows), **options))


def same(tiny, trainer, model, loss):
    """The trainer logged this loss, and took the step of plain SGD on it."""
    import torch

    loss.backward()
    gradient = torch.cat([weight.grad.flatten() for _, weight in sorted(model.named_parameters())])
    invariants.close("the loss is as defined", tiny.losses(trainer), loss, LOG_NOISE)
    step = -PLAIN_SGD["learning_rate"] * gradient
    invariants.close("the update follows the loss as defined", tiny.update(trainer), step, NOISE)


def words(text):
    return text.replace(EOS, f" {EOS}").split()


def ids(text):
    import torch

    return torch.tensor([[TOKENS.index(word) for word in text]])


def log_probs(model, text):
    """Of each token but the first, given those before it."""
    logits = model(input_ids=ids(text)).logits[0, :-1]
    return logits.log_softmax(-1).gather(1, ids(text)[0, 1:, None]).flatten()
