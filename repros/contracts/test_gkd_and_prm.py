"""The losses of GKD and PRM are what their papers and docs say, written here in plain torch."""

from trl_compat.kit import ONE_PROCESS, PLAIN_SGD, Option, contract, data, invariants, passes
from trl_compat.kit.builders import STEP_SEPARATOR
from trl_compat.kit.models import BOS, EOS, TOKENS
from trl_compat.kit.plain_step import LOG_NOISE, check_update

EXTRA = {"not_in": ONE_PROCESS, "thorough": True}
ONE_STEP = {"per_device_train_batch_size": 4, "max_steps": 1, **PLAIN_SGD}


def ids_of(*texts):
    return tuple(TOKENS.index(word) for text in texts for word in text.split())


def same(tiny, trainer, model, loss):
    invariants.close("the loss is as defined", tiny.losses(trainer), loss, LOG_NOISE)
    check_update(tiny, trainer, model, loss)


def divergence(student, teacher, beta):
    """The paper's generalized Jensen-Shannon divergence, or at either end its KL."""

    def kl(p, q):
        return (p * (p / q).log()).sum(-1)

    if beta in (0, 1):
        return kl(student, teacher) if beta else kl(teacher, student)
    mixture = beta * teacher + (1 - beta) * student
    return beta * kl(teacher, mixture) + (1 - beta) * kl(student, mixture)


@contract("oracle", trainers=["gkd"], **EXTRA, beta=0.3)
@contract("oracle-forward-kl", trainers=["gkd"], **EXTRA, beta=0.0)
@contract("oracle-reverse-kl", trainers=["gkd"], **EXTRA, beta=1.0)
@contract("oracle-ragged", trainers=["gkd"], **EXTRA, ragged=True)
@contract("oracle-own-samples", trainers=["gkd"], **EXTRA, lmbda=1.0)
@contract(
    "oracle-teacher-samples", trainers=["gkd"], needs=[Option("seq_kd")], **EXTRA, seq_kd=True
)
def test_gkd_loss(tiny, beta=0.3, ragged=False, **sampling):
    """The loss is the mean divergence from the teacher over the tokens of the answers."""
    import torch

    # Unless they are ragged, the prompts have one length and so have the answers.
    texts = [data.prompt(n) + data.answer(n) for n in range(4)]
    texts = texts if ragged else [f"{data.prompt(3 * n)} very good" for n in range(4)]
    rows = tiny.dataset([data.as_chat({"text": text}) for text in texts])
    trainer = tiny.trainer(train_dataset=rows, beta=beta, temperature=1.0, **sampling, **ONE_STEP)

    tiny.train(trainer)

    fed = [row.ids for row in tiny.fed(trainer)]
    given = {ids_of(BOS, "user", text.replace(" are", " are assistant"), EOS) for text in texts}
    invariants.equal("it samples answers only if told to", set(fed) != given, bool(sampling))
    student, teacher, terms = tiny.model(), tiny.model(seed=1), []
    for ids in fed:
        answer = slice(ids.index(TOKENS.index("assistant")), -1)
        ours, theirs = (
            passes.alone(m, ids, {}).logits[answer].softmax(-1) for m in (student, teacher)
        )
        terms.append(divergence(ours, theirs.detach(), beta))
    same(tiny, trainer, student, torch.cat(terms).mean())


@contract("oracle", trainers=["prm"], **EXTRA)
@contract("oracle-last-step", trainers=["prm"], **EXTRA, train_on_last_step_only=True)
@contract("oracle-truncated", trainers=["prm"], **EXTRA, max_length=14)
def test_prm_loss(tiny, **options):
    """The loss is the mean cross-entropy of each step's label, at the separator that ends it."""
    import torch

    rows = tiny.rows(4)
    trainer = tiny.train(tiny.trainer(train_dataset=tiny.dataset(rows), **options, **ONE_STEP))

    model, terms = tiny.trainee(), []
    for row in rows:
        ids, labels = ids_of(BOS, row["prompt"]), []
        for step, label in zip(row["completions"], row["labels"]):
            ids += ids_of(step, STEP_SEPARATOR)
            labels.append((len(ids) - 1, int(label)))
        ids = ids[: options.get("max_length")]
        labels = labels[-1:] if options.get("train_on_last_step_only") else labels
        log_probs = model(input_ids=torch.tensor([ids])).logits[0].log_softmax(-1)
        terms += [-log_probs[end, label] for end, label in labels if end < len(ids)]
    same(tiny, trainer, model, torch.stack(terms).mean())
