"""The losses of DPO, CPO and ORPO, and what these trainers log. Numbers are arXiv's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from trl_compat.kit.oracles.comparison import Metrics, Settings
from trl_compat.kit.oracles.scoring import Scored, log_sigmoid, mean, stack, token_mean


class Side(NamedTuple):
    policy: Scored
    #: The reference's log-probability of each token.
    reference: Any


class Pair(NamedTuple):
    chosen: Side
    rejected: Side
    #: The prompt and the chosen completion, from their second token on.
    whole: Scored


def _nll(pairs: list[Pair]) -> Any:
    return -token_mean(pair.chosen.policy.logps for pair in pairs)


def _sides(pairs: list[Pair], value: Callable[[Side], Any]) -> tuple[Any, Any]:
    return stack(value(p.chosen) for p in pairs), stack(value(p.rejected) for p in pairs)


def _rewards(chosen: Any, rejected: Any) -> Metrics:
    return {
        "rewards/chosen": chosen.mean(),
        "rewards/rejected": rejected.mean(),
        "rewards/margins": (chosen - rejected).mean(),
        "rewards/accuracies": (chosen > rejected).double().mean(),
    }


def _smoothed(margin: Any, flipped: float) -> Any:
    """The logistic loss, where this share of the labels is taken to be wrong."""
    return -(1 - flipped) * log_sigmoid(margin) - flipped * log_sigmoid(-margin)


class _Dpo:
    """Each public method is a loss type, and gives one loss for each pair."""

    def __init__(self, pairs: list[Pair], settings: Settings) -> None:
        self._pairs, self._settings, self._beta = pairs, settings, settings["beta"]
        self._flipped = settings.get("label_smoothing", 0.0)
        self._policy = self._summed(lambda side: side.policy.logps, settings.get("ld_alpha", 1))
        tail = settings.get("ld_alpha", 1)
        if tail != 1 and settings.either("LD-DPO leaves the reference whole"):
            tail = 1
        free = settings.get("reference_free")
        self._reference = self._summed(lambda side: side.reference * (not free), tail)
        self._won, self._lost = (p - r for p, r in zip(self._policy, self._reference))
        self._margin = self._beta * (self._slope(self._won) - self._slope(self._lost))

    def _summed(self, logps: Callable[[Side], Any], tail: float) -> tuple[Any, Any]:
        """LD-DPO, 2409.06411: tokens beyond the shorter completion's length count less."""
        sums = []
        for pair in self._pairs:
            both = logps(pair.chosen), logps(pair.rejected)
            shared = min(map(len, both))
            sums.append(stack(one[:shared].sum() + tail * one[shared:].sum() for one in both))
        return stack(sums)[:, 0], stack(sums)[:, 1]

    def _slope(self, log_ratio: Any) -> Any:
        """f-DPO, 2309.16240: the derivative of f at the ratio, up to a constant."""
        kind = self._settings.get("f_divergence_type", "reverse_kl")
        if kind == "js_divergence":
            return log_sigmoid(log_ratio)
        if kind == "forward_kl":
            return -(-log_ratio).exp()
        if kind == "alpha_divergence":
            alpha = self._settings["f_alpha_divergence_coef"]
            if self._settings.either("alpha is Amari's, which is one less the paper's"):
                alpha = 1 - alpha
            return -(-alpha * log_ratio).exp() / alpha
        return log_ratio

    def _per_token(self) -> Any:
        won, lost = _sides(self._pairs, lambda side: side.reference.new_tensor(len(side.policy)))
        return self._won / won - self._lost / lost

    def sigmoid(self) -> Any:
        """2305.18290."""
        return _smoothed(self._margin, self._flipped)

    def sigmoid_norm(self) -> Any:
        """2411.15124."""
        return -log_sigmoid(self._beta * self._per_token())

    def hinge(self) -> Any:
        """2309.06657."""
        return (1 - self._margin).relu()

    def ipo(self) -> Any:
        """2310.12036, on the mean over tokens."""
        return (self._per_token() - 1 / (2 * self._beta)) ** 2

    def robust(self) -> Any:
        """2403.00409."""
        right, wrong = -log_sigmoid(self._margin), -log_sigmoid(-self._margin)
        return ((1 - self._flipped) * right - self._flipped * wrong) / (1 - 2 * self._flipped)

    def exo_pair(self) -> Any:
        """2402.00856, equation 16: the KL divergence from the smoothed label."""
        outcomes = ((self._margin, 1 - self._flipped), (-self._margin, self._flipped))
        return sum(m.sigmoid() * (log_sigmoid(m) - math.log(label)) for m, label in outcomes)

    def nca_pair(self) -> Any:
        """2402.05369."""
        won, lost = self._beta * self._won, self._beta * self._lost
        return -log_sigmoid(won) - (log_sigmoid(-won) + log_sigmoid(-lost)) / 2

    def bco_pair(self) -> Any:
        """2404.04656. The paper's shift is a running mean, so this holds for a first batch."""
        won, lost = self._beta * self._won, self._beta * self._lost
        shifted = self._settings.either("BCO shifts the rewards")
        shift = (won + lost).detach().mean() / 2 * shifted
        return -log_sigmoid(won - shift) - log_sigmoid(shift - lost)

    def sppo_hard(self) -> Any:
        """2405.00675."""
        return (self._won - 0.5 / self._beta) ** 2 + (self._lost + 0.5 / self._beta) ** 2

    def aot(self) -> Any:
        """2406.05882: the policy's margins against the reference's, quantile by quantile."""
        return self._quantiles(*(won - lost for won, lost in (self._policy, self._reference)))

    def aot_unpaired(self) -> Any:
        return self._quantiles(self._won, self._lost)

    aot_pair = aot_unpaired

    def _quantiles(self, above: Any, below: Any) -> Any:
        return _smoothed(self._beta * (above.sort().values - below.sort().values), self._flipped)

    def apo_zero(self) -> Any:
        """2408.06266, plus a constant that keeps it positive."""
        return 1 - (self._beta * self._won).sigmoid() + (self._beta * self._lost).sigmoid()

    def apo_down(self) -> Any:
        return 1 + (self._beta * self._won).sigmoid() - self._margin.sigmoid()

    def discopop(self) -> Any:
        """2406.08414."""
        share = (self._margin / self._settings["discopop_tau"]).sigmoid()
        return -(1 - share) * log_sigmoid(self._margin) + share * (-self._margin).exp()

    def sft(self) -> Any:
        return _nll(self._pairs).expand(len(self._pairs))


DPO_LOSSES = tuple(name for name in vars(_Dpo) if not name.startswith("_"))


def _on_policy_weight(side: Side) -> Any:
    """WPO, 2406.11827."""
    collision = (2 * side.policy.distribution).logsumexp(-1)
    return (side.policy.logps - collision).mean().exp().detach()


def dpo_loss(pairs: list[Pair], settings: Settings) -> Any:
    # Before DPOConfig, the loss type is among the options only if the case gave one.
    kinds, dpo = settings.get("loss_type", "sigmoid"), _Dpo(pairs, settings)
    kinds = [kinds] if isinstance(kinds, str) else kinds
    weights = settings.get("loss_weights") or [1] * len(kinds)
    losses = sum(weight * getattr(dpo, kind)() for kind, weight in zip(kinds, weights))
    losses = losses + settings.get("rpo_alpha", 0) * _nll(pairs)  # 2404.19733.
    if settings.get("use_weighting"):
        weight: Any = math.prod(_sides(pairs, _on_policy_weight))
        capped = weight.max() > 1 and settings.either("WPO's weights are at most 1")
        losses = losses * (weight.clamp(max=1) if capped else weight)
    return losses.mean()


def dpo_metrics(pairs: list[Pair], settings: Settings) -> Metrics:
    chosen, rejected = _sides(pairs, lambda side: side.policy.logps.sum())
    ratios = _sides(pairs, lambda side: (side.policy.logps - side.reference).sum())
    sides = [side.policy for pair in pairs for side in (pair.chosen, pair.rejected)]
    return {
        **_rewards(*(settings["beta"] * ratio for ratio in ratios)),
        "logps/chosen": chosen.mean(),
        "logps/rejected": rejected.mean(),
        "logits/chosen": token_mean(side.logits.mean(-1) for side in sides[::2]),
        "logits/rejected": token_mean(side.logits.mean(-1) for side in sides[1::2]),
        "entropy": token_mean(side.entropy for side in sides),
        "mean_token_accuracy": token_mean(side.correct for side in sides[::2]),
        "nll_loss": _nll(pairs),
    }


CPO_LOSSES = ("sigmoid", "hinge", "ipo", "simpo", "alphapo")


def _cpo_logps(pairs: list[Pair], settings: Settings) -> tuple[Any, Any]:
    summed = settings["loss_type"] in ("sigmoid", "hinge")
    return _sides(pairs, lambda side: side.policy.logps.sum() / (1 if summed else len(side.policy)))


def _cpo_rewards(pairs: list[Pair], settings: Settings) -> list[Any]:
    """AlphaPO, 2501.03884, changes the shape of the reward."""
    alpha = settings.get("alpha", 0)
    both = _cpo_logps(pairs, settings)
    return [(1 - (-alpha * logps).exp()) / alpha if alpha else logps for logps in both]


def cpo_loss(pairs: list[Pair], settings: Settings) -> Any:
    """CPO, 2401.08417, and SimPO, 2405.14734."""
    kind, beta = settings["loss_type"], settings["beta"]
    chosen, rejected = _cpo_rewards(pairs, settings)
    if kind == "hinge":
        losses = (1 - beta * (chosen - rejected)).relu()
    elif kind == "ipo":
        losses = (chosen - rejected - 1 / (2 * beta)) ** 2
    else:
        target = 0 if kind == "sigmoid" else settings["simpo_gamma"]
        losses = _smoothed(beta * (chosen - rejected) - target, settings["label_smoothing"])
    return losses.mean() + (kind != "alphapo") * settings.get("cpo_alpha", 1) * _nll(pairs)


def cpo_metrics(pairs: list[Pair], settings: Settings) -> Metrics:
    chosen, rejected = _cpo_logps(pairs, settings)
    return {
        **_rewards(*(settings["beta"] * reward for reward in _cpo_rewards(pairs, settings))),
        "logps/chosen": chosen.mean(),
        "logps/rejected": rejected.mean(),
        "nll_loss": _nll(pairs),
    }


def orpo_metrics(pairs: list[Pair], settings: Settings) -> Metrics:
    """2403.07691."""
    chosen, rejected = _sides(pairs, lambda side: side.policy.logps.mean())
    odds = [(logps.exp() / (1 - logps.exp())).log() for logps in (chosen, rejected)]
    only_completion = settings.either("ORPO's language-model term leaves out the prompt")
    return {
        **_rewards(settings["beta"] * chosen, settings["beta"] * rejected),
        "logps/chosen": chosen.mean(),
        "logps/rejected": rejected.mean(),
        "log_odds_chosen": mean(odds[0] - odds[1]),
        "log_odds_ratio": mean(log_sigmoid(odds[0] - odds[1])),
        "nll_loss": _nll(pairs) if only_completion else -token_mean(p.whole.logps for p in pairs),
    }


def orpo_loss(pairs: list[Pair], settings: Settings) -> Any:
    terms = orpo_metrics(pairs, settings)
    return terms["nll_loss"] - settings["beta"] * terms["log_odds_ratio"]
