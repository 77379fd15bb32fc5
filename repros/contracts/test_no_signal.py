"""A row that holds no signal gives no gradient, and no NaN. The rows beside it train as ever."""

from trl_compat.kit import invariants
from trl_compat.kit.models import EOS, TOKENS
from trl_compat.kit.oracles import offline, online
from trl_compat.kit.oracles.declaring import cases

MASKED = {"mask_truncated_completions": True}
COMPLETIONS = {
    "usual": online.COMPLETIONS,
    "truncated": ("so so very truly bad", "rather good and truly good", "so very so very so"),
    "empty-and-short": (EOS, f"good {EOS}", f"very bad {EOS}"),
    "empty": (EOS,),
    "one-token": ("good", "bad", EOS),
}
ONLINE = {
    "equal-rewards": {"rewards": "equal"},
    "one-equal-group": {"rewards": "sometimes-equal"},
    "none-from-one": {"rewards": "one-sometimes-none", "reward_weights": [0.7, -0.4]},
    "always-none-from-one": {"rewards": "one-always-none"},
    "none-for-a-group": {"rewards": "none-for-a-group"},
    "none-for-a-row": {"rewards": "none-for-a-row"},
    "none-for-all": {"rewards": "none"},
    "all-truncated": {"completions": "truncated", **MASKED, "beta": 0.1},
    "empty-completion": {"completions": "empty-and-short"},
    "all-empty": {"completions": "empty"},
    "one-token": {"completions": "one-token", "max_new_tokens": 1},
}
GDPO = {"multi_objective_aggregation": "normalize_then_sum"}
TRUNCATED = {"completions": "truncated", **MASKED}
GRPO = {
    "equal-in-batch": {"rewards": "equal", "scale_rewards": "batch"},
    "none-gdpo": {"rewards": "one-sometimes-none", **GDPO},
    "always-none-gdpo": {"rewards": "one-always-none", **GDPO},
    "all-truncated-grpo": {**TRUNCATED, "loss_type": "grpo"},
    "all-truncated-bnpo": {**TRUNCATED, "loss_type": "bnpo"},
    "all-truncated-sequences": {**TRUNCATED, "importance_sampling_level": "sequence"},
    "all-truncated-uncertain": {**TRUNCATED, "top_entropy_quantile": 0.4},
}
#: With one row a rank, the second rank's is truncated.
IDLE_RANK = {**MASKED, "loss_type": "bnpo", "per_device_train_batch_size": 1, "num_generations": 2}


@cases("no-signal", "grpo rloo", ONLINE, core=["equal-rewards", "none-from-one", "all-truncated"])
@cases("no-signal", "grpo", GRPO)
@cases("no-signal", "rloo", {"normalized": {"rewards": "equal", "normalize_advantages": True}})
@cases(
    "no-signal",
    "grpo",
    {"one-rank": IDLE_RANK, "one-rank-uncertain": {**IDLE_RANK, "top_entropy_quantile": 0.4}},
    across_ranks=True,
)
def test_samples(tiny, rewards="one", completions="usual", **options):
    """Samples without a reward, an advantage or tokens to learn from add nothing to the update."""
    rules, texts = online.RULES[rewards], COMPLETIONS[completions]

    online.run(tiny, rules=rules, completions=texts, **options).same_training()


@cases(
    "logs",
    "grpo rloo",
    {
        "none-rewards": {"logs": "rewards/* reward", "rewards": "one-sometimes-none"},
        "equal-rewards": {"logs": "frac_reward_zero_std reward_std", "rewards": "sometimes-equal"},
        "all-truncated": {"logs": "completion*", "completions": "truncated"},
        "empty-completion": {"logs": "completion*", "completions": "empty-and-short"},
    },
)
def test_logs_of_samples(tiny, logs="", rewards="one", completions="usual"):
    """The logged numbers leave out what is missing, and count what is empty."""
    rules, texts = online.RULES[rewards], COMPLETIONS[completions]

    online.run(tiny, rules=rules, completions=texts).same_logs(*logs.split())


def changed(tiny, rows):
    usual = offline.rows_for(tiny.case.trainer, 4)
    if rows in ("one-tie", "all-ties"):
        tied = 1 if rows == "one-tie" else 4
        return [{**row, "rejected": row["chosen"]} for row in usual[:tied]] + usual[tied:]
    if rows in ("desirable", "undesirable"):
        return [{**row, "label": rows == "desirable"} for row in usual]
    if rows == "empty":
        return [
            {**usual[0], "rejected" if "rejected" in usual[0] else "completion": ""},
            *usual[1:],
        ]
    # The limit of length cuts off all that follows these prompts.
    cut = 1 if rows == "one-cut" else 4
    return [{**row, "prompt": "so " * 9 + row["prompt"]} for row in usual[:cut]] + usual[cut:]


CUT = {"completion_only_loss": True, "max_length": 12}


@cases(
    "no-signal",
    "dpo orpo cpo reward",
    {"one-tie": {"rows": "one-tie"}, "all-ties": {"rows": "all-ties"}, "empty": {"rows": "empty"}},
    core=["one-tie"],
)
@cases("no-signal", "dpo", {"ipo-empty": {"rows": "empty", "loss_type": "ipo"}})
@cases(
    "no-signal",
    "kto",
    {name: {"rows": name} for name in ("desirable", "undesirable", "empty")},
    core=["desirable"],
)
@cases(
    "no-signal",
    "sft",
    {
        "masked-row": {"rows": "one-cut", **CUT},
        "masked-batch": {"rows": "one-cut", **CUT, "gradient_accumulation_steps": 4},
        "masked-batch-dft": {
            "rows": "one-cut",
            "gradient_accumulation_steps": 4,
            "loss_type": "dft",
            **CUT,
        },
    },
    core=["masked-row"],
)
def test_rows(tiny, rows="", **options):
    """Tied, empty and wholly masked rows, and batches of one class, train as defined."""
    offline.run(tiny, changed(tiny, rows), **options).same_training()


KNOWN = " very really quite so good"


def sure_model(tiny, logits, dtype):
    """After any prompt it says `KNOWN` and ends, with these logits for those words."""
    import torch

    model, chain = tiny.model(), ["are", *KNOWN.split(), EOS]
    embedding, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if name.endswith(("o_proj.weight", "down_proj.weight", "model.norm.weight")):
                weight.fill_("norm" in name)
        head[:, : len(logits)] = 0
        for channel, (word, follows, logit) in enumerate(zip(chain, chain[1:], logits)):
            embedding[TOKENS.index(word)] = torch.eye(16)[channel]
            head[TOKENS.index(follows), channel] = logit / 4  # The last norm multiplies by 4.
    return model.to(getattr(torch, dtype))


@cases("extreme", "sft dpo kto orpo cpo", {"nearly-sure": {}, "nearly-sure-half": {"form": "half"}})
# Not ORPO: the odds of a certain completion are infinite.
@cases("extreme", "sft dpo kto cpo", {"sure": {"form": "sure"}})
def test_extreme_probabilities(tiny, form=""):
    """Completions that are nearly certain, or nearly impossible, give a finite loss and update."""
    logits = {"": [15] * 5 + [14], "half": [16] * 5 + [8.25], "sure": [150] * 6}[form]
    model = sure_model(tiny, logits, "bfloat16" if form == "half" else "float32")
    sure = {"chosen": KNOWN, "completion": KNOWN}
    rows = offline.rows_for(tiny.case.trainer, 4)
    rows[0] = {key: sure.get(key, value) for key, value in rows[0].items()}
    if tiny.case.trainer == "sft":
        rows = [{"text": row["prompt"] + row["completion"]} for row in rows]
    trainer = tiny.trainer(
        model=model, train_dataset=tiny.dataset(rows), per_device_train_batch_size=4, max_steps=1
    )

    tiny.train(trainer)

    log = trainer.state.log_history[0]
    endless = {name: value for name, value in log.items() if not abs(value) < float("inf")}
    invariants.equal("what it logs is finite", endless, {})
