"""The numbers that a trainer logs are those that its batches give."""

from pathlib import Path

from trl_compat.kit import Package, invariants
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.oracles import offline, online
from trl_compat.kit.oracles.declaring import cases

#: Whole batches: GRPO's evaluation loss weighs a last batch by its prompts, and not its samples.
EVALUATED = {"evaluated": 6}
BETWEEN_EVALS = {**EVALUATED, "max_steps": 2, "form": "train"}
ACCUMULATED = {"gradient_accumulation_steps": 2, "per_device_train_batch_size": 2}
MASKED_PROMPT = {"completion_only_loss": True}

#: For each trainer: groups of logged names. A case for each keeps their faults apart.
TOKENS = {"tokens": "num_tokens", "entropy": "entropy"}
PAIRS = {"rewards": "rewards/*", "logps": "logps/*"}
GROUPS = {
    "sft": {**TOKENS, "accuracy": "mean_token_accuracy"},
    "dpo": {**TOKENS, **PAIRS, "accuracy": "mean_token_accuracy"},
    "kto": {**TOKENS, **PAIRS, "kl": "kl"},
    "orpo": {**PAIRS, "terms": "nll_loss log_odds*"},
    "cpo": {**PAIRS, "terms": "nll_loss"},
    "reward": {
        "tokens": "num_tokens",
        "accuracy": "accuracy",
        "rewards": "margin min_reward mean_reward max_reward",
    },
}
SAMPLING = {
    **TOKENS,
    "lengths": "completion*",
    "rewards": "rewards/*",
    "total-reward": "reward reward_std frac_reward_zero_std",
    "kl": "kl",
    "clipping": "clip_ratio*",
}


def each(groups, suffix="", **options):
    return {f"{name}{suffix}": {"logs": logs, **options} for name, logs in groups.items()}


def together(groups, *, but=""):
    return " ".join(logs for name, logs in groups.items() if name not in but.split())


def for_each_offline_trainer(test):
    for trainer, groups in GROUPS.items():
        means = together(groups, but="tokens entropy")
        # With the prompt masked, `sft-first-token-count` does not strike and hide other faults.
        own = MASKED_PROMPT if trainer == "sft" else {}
        last_batch = {"evaluated": 6, "per_device_eval_batch_size": 4}
        table = {
            **each(groups, max_steps=2),
            "eval": {"logs": means, **EVALUATED},
            "eval-loss": {"logs": "loss", **EVALUATED, **ACCUMULATED, **own},
            "eval-last-batch": {"logs": "loss", **last_batch, **own},
            "between-evals": {"logs": f"{means} num_tokens", **BETWEEN_EVALS},
            "interval": {"logs": means, "max_steps": 2, "logging_steps": 2, **ACCUMULATED},
        }
        ranks = {
            "": {"logs": f"{means} num_tokens"},
            "eval": {"logs": f"loss {means}", **EVALUATED, **own},
            **({"entropy": {"logs": "entropy"}} if "entropy" in groups else {}),
        }
        test = cases("logs", trainer, table, core=["rewards", "accuracy", "eval"])(test)
        test = cases("logs", trainer, ranks, across_ranks=True)(test)
    return test


@for_each_offline_trainer
@cases(
    "logs",
    "sft",
    {
        **each(GROUPS["sft"], "-masked", **MASKED_PROMPT),
        **each(GROUPS["sft"], "-prompt-tuning", adapter="prompt-tuning", **MASKED_PROMPT),
        "pad-is-eos": {"logs": "mean_token_accuracy num_tokens", "pad_is_eos": True},
        "entropy-eval": {"logs": "entropy", **EVALUATED},
        "dft": {"logs": "mean_token_accuracy", "loss_type": "dft"},
        "dft-eval": {"logs": "loss", "loss_type": "dft", **EVALUATED, **MASKED_PROMPT},
        "chunked-nll": {"logs": together(GROUPS["sft"]), "loss_type": "chunked_nll"},
    },
)
@cases(
    "logs",
    "dpo",
    {
        "mixed": {
            "logs": "rewards/*",
            "loss_type": ["sigmoid", "hinge"],
            "loss_weights": [0.5, 2.0],
        },
        "eval-precomputed": {
            "logs": "loss rewards/*",
            "precompute_ref_log_probs": True,
            **EVALUATED,
        },
    },
)
@cases(
    "logs",
    "kto",
    {"eval-precomputed": {"logs": "loss rewards/*", "precompute_ref_log_probs": True, **EVALUATED}},
)
@cases("logs", "cpo", {"alphapo": {"logs": "rewards/*", "loss_type": "alphapo", "alpha": 0.25}})
def test_offline_logs(tiny, logs="", form="", **options):
    """The logged numbers with these names are those of the batch, over all ranks."""
    # A high rate, so that the second step predicts some tokens rightly.
    run = offline.run(tiny, learning_rate=0.3, **options)

    run.same_logs(*logs.split(), evaluates="evaluated" in options and form != "train")


REUSED = {"num_iterations": 2, "max_steps": 2, "beta": 0.5}
MASKED = {"mask_truncated_completions": True}
SPLIT_GROUPS = {"per_device_train_batch_size": 3, "num_generations": 2}
#: RLOO's `reward` held the KL penalty at first, so rewards are compared without one.
NO_KL = {"beta": 0.0, "max_steps": 2}
OF_SAMPLES = together(SAMPLING, but="tokens entropy kl clipping")


@cases(
    "logs",
    "grpo rloo",
    {
        **each(SAMPLING, **NO_KL),
        "weighted": {"logs": "reward reward_std", "reward_weights": [0.7, -0.4], **NO_KL},
        "kl": {"logs": "kl", "beta": 0.5, "max_steps": 2},
        "clipping": {"logs": "clip_ratio*", **REUSED},
        "lengths-masked": {"logs": "completion* num_tokens", **MASKED},
        "masked": {"logs": "entropy kl", **MASKED, "beta": 0.5, "max_steps": 2},
        "lengths-pad-is-eos": {"logs": "completion* num_tokens", "pad_is_eos": True},
        "temperature": {"logs": "entropy", "temperature": 0.6},
        "interval": {"logs": f"{OF_SAMPLES} entropy", **NO_KL, "logging_steps": 2},
        "between-evals": {"logs": f"{OF_SAMPLES} num_tokens", **NO_KL, **BETWEEN_EVALS},
        "eval": {"logs": f"{OF_SAMPLES} entropy", **NO_KL, **EVALUATED},
        "eval-loss": {
            "logs": "loss kl",
            "beta": 0.5,
            "gradient_accumulation_steps": 2,
            **EVALUATED,
        },
        "eval-reused": {"logs": "loss", **REUSED, **EVALUATED},
        "eval-generations": {"logs": OF_SAMPLES, "num_generations_eval": 2, **NO_KL, **EVALUATED},
    },
    core=["rewards", "lengths", "eval"],
)
@cases(
    "logs",
    "grpo",
    {
        "eval-loss-dr-grpo": {
            "logs": "loss",
            "loss_type": "dr_grpo",
            "gradient_accumulation_steps": 2,
            **EVALUATED,
        },
        "eval-first": {"logs": "loss", "loss_type": "bnpo", "eval_on_start": True, **EVALUATED},
        "clipping-sequences": {
            "logs": "clip_ratio*",
            "importance_sampling_level": "sequence",
            **REUSED,
        },
        "scaled-by-batch": {
            "logs": "frac_reward_zero_std",
            "scale_rewards": "batch",
            "rewards": "sometimes-equal",
        },
        "gdpo": {
            "logs": "rewards/* reward",
            "multi_objective_aggregation": "normalize_then_sum",
            **NO_KL,
        },
    },
)
@cases(
    "logs",
    "grpo rloo",
    {
        "samples": {"logs": f"{OF_SAMPLES} num_tokens", **SPLIT_GROUPS, **NO_KL},
        "entropy": {"logs": "entropy", **SPLIT_GROUPS},
        "policy": {"logs": "kl clip_ratio/region_mean", **SPLIT_GROUPS, **REUSED},
    },
    across_ranks=True,
)
def test_online_logs(tiny, logs="", form="", rewards="two", **options):
    """The logged numbers with these names are those of the samples, over all ranks."""
    run = online.run(tiny, rules=online.RULES[rewards], **options)

    run.same_logs(*logs.split(), evaluates="evaluated" in options and form != "train")


@cases("logs-returned", "sft dpo kto orpo cpo reward grpo rloo", {"": {}})
def test_evaluate_returns_what_it_logs(tiny):
    """`evaluate` returns the numbers that it logs: the choice of the best model reads them."""
    trainer = tiny.trainer(eval_dataset=tiny.dataset(4))

    returned = trainer.evaluate()

    logged = [name for entry in trainer.state.log_history for name in entry if "eval" in name]
    missing = [name for name in logged if name not in returned]
    invariants.equal("evaluate returns what it logs", missing, [])


TABLE = {"log_completions": True}


@cases(
    "logs-table",
    "grpo rloo",
    {
        "file": {**TABLE, "gradient_accumulation_steps": 2},
        "wandb": {**TABLE, "form": "wandb", "needs": [Package("wandb")]},
    },
)
@cases("logs-table", "grpo", {"file": TABLE}, across_ranks=True)
def test_table_of_completions(tiny, form="file", **options):
    """The table of a step has each of its completions, beside its own prompt and rewards."""
    import pandas as pd

    rules = online.RULES["two"]
    run = online.run(
        tiny, rules=rules, report_to=["wandb"] * (form == "wandb"), beta=0.0, **options
    )

    tiny.ranks.wait()
    tables = [
        pd.DataFrame(table["data"], columns=table["columns"]) for table in tiny.wandb_tables()
    ]
    tables += map(pd.read_parquet, sorted(Path(run.trainer.args.output_dir).rglob("*.parquet")))
    if not tables and form == "file":
        raise UnsupportedError("this trainer writes no table of completions to its output folder")
    invariants.holds("it logs a table of completions", tables, expected="one", observed="none")
    rows = tables[0].to_dict("records")
    pairs = [(online.words(row["prompt"]), online.words(row["completion"])) for row in rows]
    sampled = [tuple(map(online.words, sample)) for sample in run.samples]
    invariants.equal("the table has each sample", sorted(pairs), sorted(sampled))
    # The first releases have one column for the total.
    for name in set(rules) & set(rows[0]) or ["reward"]:
        summed = [rules[name]] if name in rules else rules.values()
        due = [sum(rule(*pair) for rule in summed) for pair in pairs]
        invariants.close("the table has each sample's rewards", [r[name] for r in rows], due, 1e-5)
    if "advantage" in rows[0]:
        ranked = sorted(
            (row["prompt"], row["advantage"], row["praise"] + row["brevity"]) for row in rows
        )
        by_advantage = [(prompt, reward) for prompt, _, reward in ranked]
        invariants.equal("advantages rise with rewards", by_advantage, sorted(by_advantage))
