"""Which of a job's effective settings differ between two stacks, and bear on its training."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from trl_compat.jobs.finding import JobFinding
from trl_compat.jobs.record import Training

#: These change training even where a short run on a CPU cannot show it.
_ALWAYS = frozenset(
    [
        "bf16",
        "fp16",
        "gradient_checkpointing",
        "learning_rate",
        "lr_scheduler_type",
        "warmup",
        "optim",
        "weight_decay",
        "adam_beta1",
        "adam_beta2",
        "adam_epsilon",
        "max_grad_norm",
        "num_train_epochs",
        "max_steps",
        "seed",
        "per_device_train_batch_size",
        "gradient_accumulation_steps",
        "dataloader_drop_last",
        "group_by_length",
        "packing",
        "beta",
        "temperature",
        "num_generations",
        "max_completion_length",
        "max_new_tokens",
    ]
)
#: These explain a difference in the rows, and bear on the job only if there is one.
_OF_ROWS = frozenset(
    [
        "max_length",
        "max_prompt_length",
        "truncation_mode",
        "completion_only_loss",
        "assistant_only_loss",
        "packing_strategy",
        "dataset_text_field",
        "top_k",
        "top_p",
        "min_p",
        "repetition_penalty",
    ]
)
#: These explain a difference in the loss or the gradient.
_OF_NUMBERS = frozenset(
    [
        "loss_type",
        "scale_rewards",
        "epsilon",
        "epsilon_high",
        "label_smoothing",
        "label_smoothing_factor",
        "average_tokens_across_devices",
        "importance_sampling_level",
        "mask_truncated_completions",
        "num_iterations",
        "kl_coef",
        "missing_eos_penalty",
        "router_aux_loss_coef",
        "neftune_noise_alpha",
        "center_rewards_coefficient",
        "f_divergence_type",
    ]
)
#: The same arithmetic under another name.
_SAME_VALUE = {"adamw_torch_fused": "adamw_torch", "chunked_nll": "nll", "group": True}


def setting_changes(
    old: Training, new: Training, *, rows: bool, numbers: bool
) -> Iterator[JobFinding]:
    """`rows` and `numbers` say whether those were seen to differ."""
    bearing = _ALWAYS | (_OF_ROWS if rows else set()) | (_OF_NUMBERS if numbers else set())
    before, after = _comparable(old), _comparable(new)
    if new.ranks == 1:
        bearing -= {"average_tokens_across_devices"}
    if old.samples or new.samples:
        bearing |= {"max_prompt_length"}
    else:
        bearing -= {"max_completion_length"}
    for name in sorted(bearing & before.keys() & after.keys()):
        if _meaning(before[name]) != _meaning(after[name]):
            was, now = before[name], after[name]
            cure = f"To keep the old value, set {name}={was!r}."
            yield JobFinding(
                f"setting:{name}", f"{name} changed: {was!r} -> {now!r}", (("Cure", cure),)
            )


def compared_settings(old: Training, new: Training) -> Iterator[tuple[str, str, str, bool]]:
    """Each setting that can bear on training: its name, both values, and whether they differ."""
    before, after = (_comparable(one) if one.settings else {} for one in (old, new))
    for name in sorted((_ALWAYS | _OF_ROWS | _OF_NUMBERS) & {*before, *after}):
        was, now = (repr(side[name]) if name in side else "" for side in (before, after))
        yield name, was, now, _meaning(before.get(name)) != _meaning(after.get(name))


def _comparable(training: Training) -> dict[str, Any]:
    settings = dict(training.settings)
    if "max_seq_length" in settings:
        settings["max_length"] = settings.pop("max_seq_length") or settings.get("max_length")
    # From transformers 5, `warmup_steps` below 1 is the ratio.
    settings["warmup"] = settings.get("warmup_steps") or settings.get("warmup_ratio") or 0
    if settings.get("max_steps", 0) > 0:
        settings.pop("num_train_epochs", None)
    return settings


def _meaning(value: Any) -> Any:
    if isinstance(value, list):
        return _meaning(value[0]) if len(value) == 1 else value or None
    return _SAME_VALUE.get(value, value) or None
