"""GRPO's and RLOO's losses and updates are what their definitions in `kit/oracles` say."""

from trl_compat.kit.oracles import online
from trl_compat.kit.oracles.declaring import cases, loss_types
from trl_compat.kit.oracles.policy_gradient import GRPO_LOSSES

#: The reference is the model as it began, so the KL term needs a second step.
KL = {"beta": 0.5, "max_steps": 2}
#: The second step is on the samples of the first, so some ratios are clipped.
REUSED = {"num_iterations": 2, "max_steps": 2}
ACCUMULATED = {"gradient_accumulation_steps": 2, "per_device_train_batch_size": 3}
SEQUENCES = {"importance_sampling_level": "sequence"}
MASKED = {"mask_truncated_completions": True}
UNCERTAIN = {"top_entropy_quantile": 0.4}
WEIGHTED = {"rewards": "two", "reward_weights": [0.7, -0.4]}
GDPO = {"multi_objective_aggregation": "normalize_then_sum"}

BOTH = {
    "": {},
    "kl": KL,
    "no-kl": {"beta": 0.0, "max_steps": 2},
    "two-rewards": {"rewards": "two"},
    "reward-weights": WEIGHTED,
    "temperature": {"temperature": 0.6, **KL},
    "clipped": REUSED,
    "clipped-higher": {**REUSED, "epsilon": 0.1, "epsilon_high": 0.4},
    "reused-kl": {**REUSED, **KL, "max_steps": 4},
    "accumulated": {**ACCUMULATED, **KL},
    "accumulated-reused": {**ACCUMULATED, **REUSED},
    "generated-ahead": {"steps_per_generation": 2, "max_steps": 2},
    "generated-twice": {"steps_per_generation": 1, **ACCUMULATED, **KL},
    "masked": {**MASKED, **KL},
    "lora": {"adapter": "lora", **KL, "learning_rate": 0.5},
    "trained-lora": {"adapter": "trained-lora", **KL},
    "synced": {
        "sync_ref_model": True,
        "ref_model_sync_steps": 2,
        "ref_model_mixup_alpha": 0.7,
        **KL,
        "max_steps": 3,
    },
}
#: GRPO runs these with `bnpo`, so that a wrong count of the step's tokens hides no other fault.
BATCHING = {
    "pad-is-eos": {"pad_is_eos": True, **MASKED, **KL},
    "padded": {"pad_to_multiple_of": 8, **MASKED, **KL},
    "generated-out-of-step": {"steps_per_generation": 3, **ACCUMULATED, "max_steps": 3},
    "generated-behind": {
        "steps_per_generation": 2,
        "gradient_accumulation_steps": 3,
        "max_steps": 3,
    },
}
GRPO = {
    **{name: {**options, "loss_type": "bnpo"} for name, options in BATCHING.items()},
    # Each loss type has its own way to clip, and to divide among accumulated batches.
    **{f"{name}-accumulated": row for name, row in loss_types(GRPO_LOSSES, **ACCUMULATED).items()},
    "cispo-accumulated": {"loss_type": "cispo", "epsilon_high": 5.0, **ACCUMULATED},
    "luspo-accumulated": {"loss_type": "luspo", **SEQUENCES, **ACCUMULATED},
    **loss_types(GRPO_LOSSES, **REUSED, beta=0.0),
    "cispo": {"loss_type": "cispo", "epsilon_high": 1.1, **REUSED},
    "sapo": {"loss_type": "sapo", "sapo_temperature_neg": 3.0, **REUSED},
    "luspo": {"loss_type": "luspo", **SEQUENCES, **REUSED},
    "luspo-kl": {"loss_type": "luspo", **SEQUENCES, **KL},
    "grpo-masked": {"loss_type": "grpo", **MASKED, **KL},
    "dr-grpo-masked": {"loss_type": "dr_grpo", **MASKED},
    "scaled-by-group": {"scale_rewards": "group"},
    "scaled-by-batch": {"scale_rewards": "batch"},
    "scaled-by-none": {"scale_rewards": "none"},
    "scaled": {"scale_rewards": True},
    "unscaled": {"scale_rewards": False},
    "gdpo": {**GDPO, **WEIGHTED},
    "two-sided": {"delta": 1.05, "epsilon": 0.02, **REUSED},
    "sequences": {**SEQUENCES, **REUSED, "loss_type": "grpo"},
    "sequences-kl": {**SEQUENCES, **REUSED, **KL},
    "sequences-sapo": {**SEQUENCES, **REUSED, "loss_type": "sapo"},
    "corrected-kl": {"use_bias_correction_kl": True, **REUSED, **KL},
    "uncorrected-kl": {"use_bias_correction_kl": False, **REUSED, **KL},
    "drift-masked": {"off_policy_mask_threshold": 0.2, **REUSED, **KL},
    "uncertain-tokens": {**UNCERTAIN, **KL},
    "uncertain-masked": {**UNCERTAIN, **MASKED, "temperature": 0.6, "loss_type": "bnpo"},
    "entropy-bonus": {"entropy_coef": 0.3, **ACCUMULATED, "loss_type": "grpo"},
}
RLOO = {
    **BATCHING,
    "normalized": {"normalize_advantages": True},
    "rewards-clipped": {"reward_clip_range": (-0.5, 1.0), **KL},
}
#: One prompt has a completion on each rank.
SPLIT_GROUPS = {"per_device_train_batch_size": 3, "num_generations": 2}


@cases("oracle", "grpo rloo", BOTH, core=["", "kl", "clipped", "reward-weights"])
@cases("oracle", "grpo", GRPO, core=["scaled-by-batch", "dr-grpo"])
@cases("oracle", "rloo", RLOO)
@cases("oracle", "grpo rloo", {"": {**SPLIT_GROUPS, **KL}}, core=[""], across_ranks=True)
@cases(
    "oracle",
    "grpo",
    {
        "accumulated": {**ACCUMULATED, **REUSED, **MASKED},
        "scaled-by-batch": {"scale_rewards": "batch"},
        "uncertain-tokens": {**SPLIT_GROUPS, **UNCERTAIN},
    },
    across_ranks=True,
)
@cases("oracle", "rloo", {"normalized": {"normalize_advantages": True}}, across_ranks=True)
def test_loss(tiny, rewards="one", **options):
    """On given completions, the loss and the update are what the papers define."""
    online.run(tiny, rules=online.RULES[rewards], **options).same_training()
