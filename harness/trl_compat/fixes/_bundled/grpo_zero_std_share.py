"""GRPO takes `frac_reward_zero_std` from the whole batch's deviation, if it scales rewards by that.

The logged share is now that of the prompts whose rewards are all equal. The update does not change.
No release has made this needless.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Fix, Wrap
from trl_compat.fixes._shared.trainer_paths import GRPO

_REWARDS = "_trl_compat_rewards"


def _keep(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    rewards = vars(trainer)[_REWARDS] = original(trainer, *args, **kwargs)
    return rewards


def _share_of_equal_groups(rewards: Any, weights: Any, size: int) -> float:
    """`rewards` has a row for each sample of all ranks, and NaN where a function gave None."""
    import torch

    totals = (rewards * weights.to(rewards.device)).nansum(1).view(-1, size)
    scored = ~rewards.isnan().all(1).view(-1, size)
    lowest = totals.masked_fill(~scored, torch.inf).amin(1)
    highest = totals.masked_fill(~scored, -torch.inf).amax(1)
    return float((highest - lowest).abs().le(1e-8).float().mean())


def _log(original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    batch = original(trainer, *args, **kwargs)
    rewards = vars(trainer).pop(_REWARDS, None)
    gdpo = getattr(trainer, "multi_objective_aggregation", None) == "normalize_then_sum"
    mode = "train" if trainer.model.training else "eval"
    logged = trainer._metrics[mode].get("frac_reward_zero_std")
    if logged and rewards is not None and (gdpo or trainer.scale_rewards == "batch"):
        in_evaluation = mode == "eval" and getattr(trainer, "num_generations_eval", None)
        size = in_evaluation or trainer.num_generations
        logged[-1] = _share_of_equal_groups(rewards, trainer.reward_weights, size)
    return batch


FIX = Fix(
    "grpo-zero-std-share",
    when="trl>=0.22.2",
    wraps=(
        Wrap(f"{GRPO}._calculate_rewards", _keep),
        Wrap(f"{GRPO}._generate_and_score_completions", _log),
    ),
    numerics=True,
)
