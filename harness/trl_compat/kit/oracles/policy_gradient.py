"""The advantages and losses of GRPO and RLOO. Numbers are arXiv's."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional

from trl_compat.kit.oracles.comparison import Metrics, Settings
from trl_compat.kit.oracles.recording import Sample
from trl_compat.kit.oracles.scoring import Scored, deviation, mean, token_mean

#: Added to a standard deviation before dividing by it.
EPSILON = 1e-4
GRPO_LOSSES = ("grpo", "bnpo", "dr_grpo", "dapo", "cispo", "sapo", "luspo", "vespo")
#: None is a reward that does not apply.
Reward = Optional[float]


@dataclass
class Rollout:
    sample: Sample
    #: One for each reward function.
    rewards: list[Reward]
    #: For each token, its log-probability when it was sampled, and under the reference.
    old: Any
    reference: Any
    #: It is truncated, and such completions are left out of the loss.
    masked: bool
    advantage: float = 0.0
    #: How many tokens count in the loss, on average over all that was sampled with it.
    mean_length: float = 0.0

    @property
    def length(self) -> int:
        return 0 if self.masked else len(self.sample.completion)


@dataclass(frozen=True)
class Item:
    rollout: Rollout
    policy: Scored

    @property
    def log_ratios(self) -> Any:
        return self.policy.logps - self.rollout.old


# Advantages


def groups(rollouts: Sequence[Rollout], values: Sequence[Reward]) -> list[list[float]]:
    """For each rollout, the values of all the completions of its prompt that have one."""
    known = [(r.sample.prompt, value) for r, value in zip(rollouts, values) if value is not None]
    return [[value for prompt, value in known if prompt == r.sample.prompt] for r in rollouts]


def weighted(rewards: Sequence[Reward], settings: Settings) -> Reward:
    weights = settings.get("reward_weights") or [1.0] * len(rewards)
    terms = [weight * reward for weight, reward in zip(weights, rewards) if reward is not None]
    return sum(terms) if terms else None


def _standard(value: Reward, centre: Sequence[float], spread: Sequence[float] | None) -> float:
    if value is None or len(centre) < 2:
        return 0.0
    return float((value - mean(centre)) / (1 if spread is None else deviation(spread) + EPSILON))


def _whitened(values: Sequence[Reward]) -> list[float]:
    known = [value for value in values if value is not None]
    return [_standard(value, known, known) for value in values]


def grpo_advantages(rollouts: Sequence[Rollout], settings: Settings) -> list[float]:
    if settings.get("multi_objective_aggregation") == "normalize_then_sum":  # 2601.05242.
        columns = [
            [None if v is None else _standard(v, g, g) for v, g in zip(one, groups(rollouts, one))]
            for one in zip(*(rollout.rewards for rollout in rollouts))
        ]
        return _whitened([weighted(row, settings) for row in zip(*columns)])
    totals = [weighted(rollout.rewards, settings) for rollout in rollouts]
    scale, everyone = settings.get("scale_rewards", True), [t for t in totals if t is not None]
    return [
        _standard(total, group, {"batch": everyone, "none": None, False: None}.get(scale, group))
        for total, group in zip(totals, groups(rollouts, totals))
    ]


def rloo_advantages(rollouts: Sequence[Rollout], settings: Settings) -> list[float]:
    """2402.14740: the reward, less the KL penalty, less the mean of the prompt's others."""
    low, high = settings.get("reward_clip_range", (-math.inf, math.inf))
    totals: list[Reward] = []
    for rollout in rollouts:
        total = weighted(rollout.rewards, settings)
        kl = float((rollout.old - rollout.reference)[: rollout.length].sum())
        totals.append(None if total is None else min(high, max(low, total)) - settings["beta"] * kl)
    advantages = [
        None if total is None or len(group) < 2 else total - (sum(group) - total) / (len(group) - 1)
        for total, group in zip(totals, groups(rollouts, totals))
    ]
    if settings.get("normalize_advantages"):
        return _whitened(advantages)
    return [advantage or 0.0 for advantage in advantages]


# Losses


def _bounds(settings: Settings) -> tuple[float, float]:
    low = settings.get("epsilon", 0.2)
    return 1 - low, 1 + settings.get("epsilon_high", low)


def _clipped(ratio: Any, advantage: float, settings: Settings) -> Any:
    """PPO's surrogate, with the outer bound of 2505.07291."""
    outer = ratio.clamp(max=settings.get("delta", math.inf))
    return -(outer * advantage).minimum(ratio.clamp(*_bounds(settings)) * advantage)


def _ratios(item: Item, settings: Settings) -> Any:
    """One for each token. GSPO, 2507.18071, gives each the sequence's geometric mean."""
    if settings.get("importance_sampling_level") == "sequence":
        return item.log_ratios.mean().exp().expand(len(item.policy))
    return item.log_ratios.exp()


def _policy_losses(item: Item, settings: Settings) -> Any:
    kind, advantage = settings.get("loss_type"), item.rollout.advantage
    ratios, sign = _ratios(item, settings), "pos" if advantage > 0 else "neg"
    if kind == "cispo":  # 2506.13585.
        return (
            -ratios.detach().clamp(max=settings.get("epsilon_high", math.inf))
            * advantage
            * item.policy.logps
        )
    if kind == "sapo":  # 2511.20347.
        heat = settings[f"sapo_temperature_{sign}"]
        return -(heat * (ratios - 1)).sigmoid() * 4 / heat * advantage
    if kind == "vespo":  # 2602.10693.
        whole = item.log_ratios.detach().sum().exp()
        decay = (settings[f"vespo_lambda_{sign}"] * (1 - whole)).exp()
        return -(whole ** settings[f"vespo_k_{sign}"]) * decay * advantage * item.policy.logps
    return _clipped(ratios, advantage, settings)


def _kl(item: Item, settings: Settings) -> Any:
    """Schulman's k3 estimate, with the correction of 2512.02556."""
    gap = item.rollout.reference - item.policy.logps
    kl = gap.exp() - gap - 1
    return kl * item.log_ratios.exp() if settings.get("use_bias_correction_kl") else kl


def _active(*batches: list[Item]) -> list[Item]:
    return [item for item in itertools.chain(*batches) if not item.rollout.masked]


def _uncertain(item: Item, peers: list[list[Item]], settings: Settings) -> Any:
    """2506.01939: which tokens are in the top share by entropy, among those of all ranks."""
    import torch

    entropies = torch.cat([peer.policy.entropy for peer in _active(*peers)])
    return item.policy.entropy >= entropies.quantile(1 - settings.get("top_entropy_quantile", 1.0))


def _token_losses(item: Item, peers: list[list[Item]], settings: Settings) -> Any:
    losses = _policy_losses(item, settings) * _uncertain(item, peers, settings)
    drifted = -item.log_ratios.mean() > settings.get("off_policy_mask_threshold", math.inf)
    if item.rollout.advantage < 0 and drifted:  # 2512.02556.
        losses = losses * 0
    return losses + settings["beta"] * _kl(item, settings)


def _tokens_a_batch(batch: list[Item], step: list[list[Item]], settings: Settings) -> float:
    """DAPO, 2503.14476: the tokens of the whole step, shared among its batches."""
    in_step = sum(item.rollout.length for item in itertools.chain(*step)) / len(step)
    sampled = batch[0].rollout.mean_length * len(batch)
    differ = not math.isclose(in_step, sampled)
    return sampled if differ and settings.either("tokens are counted when sampled") else in_step


def grpo_loss(
    batch: list[Item], peers: list[list[Item]], step: list[list[Item]], settings: Settings
) -> Any:
    """2402.03300. The loss types differ mostly in what they divide the sum over tokens by."""
    kind = settings.get("loss_type") or ("bnpo" if settings.either("a token mean") else "grpo")
    rows = [_token_losses(item, peers, settings) for item in _active(batch)]
    total = sum(row.sum() for row in rows)
    if kind in ("grpo", "sapo"):
        loss = sum(row.mean() for row in rows) / len(batch)
    elif kind == "bnpo":
        loss = token_mean(rows)
    elif kind == "dr_grpo":  # 2503.20783.
        loss = total / (len(batch) * settings["max_completion_length"])
    elif kind == "luspo":  # 2602.05261.
        loss = total / len(batch)
    else:
        loss = total / (_tokens_a_batch(batch, step, settings) or 1)
    if settings.get("entropy_coef"):
        entropies = (i.policy.entropy[_uncertain(i, peers, settings)] for i in _active(batch))
        loss = loss - settings["entropy_coef"] * token_mean(entropies)
    return loss


def rloo_loss(batch: list[Item], peers: Any, step: Any, settings: Settings) -> Any:
    # A masked row has a ratio of 1, so it can add a constant to the loss, but no gradient.
    constant = len(_active(batch)) < len(batch) and settings.either("masked rows add a constant")
    counted = batch if constant else _active(batch)
    ratios = (item.log_ratios[: item.rollout.length].sum().exp() for item in counted)
    losses = (_clipped(r, item.rollout.advantage, settings) for r, item in zip(ratios, counted))
    return sum(losses) / len(batch)


# What is logged of a batch


def _clip_shares(items: list[Item], ratios: list[Any], settings: Settings) -> Metrics:
    lowest, highest = _bounds(settings)
    low = [((r < lowest) & (i.rollout.advantage < 0)).double() for i, r in zip(items, ratios)]
    high = [((r > highest) & (i.rollout.advantage > 0)).double() for i, r in zip(items, ratios)]
    return {
        "clip_ratio/low_mean": token_mean(low),
        "clip_ratio/high_mean": token_mean(high),
        "clip_ratio/region_mean": token_mean(low) + token_mean(high),
        "clip_ratio": token_mean(low) + token_mean(high),
        # These were the extremes among the ranks, and later among the completions.
        "clip_ratio/low_min": (min((row.mean() for row in low), default=0), token_mean(low)),
        "clip_ratio/high_max": (max((row.mean() for row in high), default=0), token_mean(high)),
    }


def grpo_metrics(batch: list[Item], settings: Settings) -> Metrics:
    items = _active(batch)
    by_sequence = settings.get("importance_sampling_level") == "sequence"
    ratios = [_ratios(item, settings)[: 1 if by_sequence else None] for item in items]
    kls = [_kl(item, settings) for item in items]
    return {
        **_clip_shares(items, ratios, settings),
        "entropy": token_mean(item.policy.entropy for item in items),
        "kl": (token_mean(kls), mean(kl.mean() for kl in kls)),
    }


def rloo_metrics(batch: list[Item], settings: Settings) -> Metrics:
    items = _active(batch)
    ratios = [item.log_ratios.sum(0, keepdim=True).exp() for item in items]
    return {
        **_clip_shares(items, ratios, settings),
        "entropy": token_mean(item.policy.entropy for item in items),
    }
