"""The oracles of GRPO and RLOO, on completions that the case dictates."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from trl_compat.kit import data, invariants
from trl_compat.kit.builders import PLAIN_SGD, Rows
from trl_compat.kit.models import BOS, EOS, TOKENS
from trl_compat.kit.oracles import adapters, policy_gradient
from trl_compat.kit.oracles.comparison import Comparison, Metrics, Settings, starting_point
from trl_compat.kit.oracles.policy_gradient import Item, Reward, Rollout
from trl_compat.kit.oracles.recording import Batch, Recorder, Sample
from trl_compat.kit.oracles.scoring import Ids, deviation, ids_of, mean, score, token_mean

#: The most tokens in a completion.
LIMIT = 5
#: Two are cut off at the limit, and one ends just there.
COMPLETIONS = (
    f"very good {EOS}",
    "so so very truly bad",
    f"good {EOS}",
    f"really quite rather bad {EOS}",
    f"quite so good {EOS}",
    f"bad {EOS}",
    "rather good and truly good",
)
#: The words of a prompt and of a completion, to a reward.
Rule = Callable[[list[str], list[str]], Reward]


def praise(prompt: list[str], completion: list[str]) -> float:
    return completion.count("good") * len(prompt) / 2 - completion.count("bad")


def brevity(prompt: list[str], completion: list[str]) -> float:
    return 3.0 - len(completion)


def fillers(prompt: list[str], completion: list[str]) -> float:
    return float(sum(word in data.FILLERS[:3] for word in completion))


def _for_some(rule: Rule, otherwise: Reward) -> Rule:
    """It applies to about every other prompt."""
    return lambda asked, said: rule(asked, said) if _picked(asked) else otherwise


def _picked(prompt: list[str]) -> bool:
    return data.SUBJECTS.index(prompt[-4]) % 2 == 0


#: Sets of named reward functions.
RULES: dict[str, dict[str, Rule]] = {
    "one": {"praise": praise},
    "two": {"praise": praise, "brevity": brevity},
    "equal": {"equal": lambda *_: 1.5},
    "sometimes-equal": {"praise": _for_some(praise, 1.5)},
    "one-sometimes-none": {
        "praise": praise,
        "brevity": lambda asked, said: None if "very" in said[:1] else brevity(asked, said),
    },
    "one-always-none": {"praise": praise, "none": lambda *_: None},
    "none-for-a-group": {"praise": _for_some(praise, None)},
    "none-for-a-row": {
        "praise": lambda asked, said: None if "very" in said[:1] else praise(asked, said)
    },
    "none": {"none": lambda *_: None},
}


def words(said: Any) -> list[str]:
    """Of a text, a conversation or token ids, without the special tokens and the roles."""
    if isinstance(said, tuple):
        said = " ".join(TOKENS[token] for token in said)
    text = said if isinstance(said, str) else " ".join(turn["content"] for turn in said)
    return [word for word in text.split() if word not in (BOS, EOS, "user", "assistant")]


def reward_function(name: str, rule: Rule) -> Callable[..., list[Reward]]:
    def function(prompts: list[Any], completions: list[Any], **_: Any) -> list[Reward]:
        return [rule(words(asked), words(said)) for asked, said in zip(prompts, completions)]

    function.__name__ = name
    return function


class _Online:
    def __init__(
        self,
        trainer: str,
        rules: Mapping[str, Rule],
        model: Any,
        reference: Any,
        settings: Settings,
    ) -> None:
        self._trainer, self._rules = trainer, rules
        self._model, self._reference, self._settings = model, reference, settings
        self._rollouts: dict[Ids, Rollout] = {}
        #: The logs of each generation in this phase.
        self._generations: list[Metrics] = []
        self._tokens = 0

    def _defined(self, part: str) -> Any:
        return getattr(policy_gradient, f"{self._trainer}_{part}")

    def _score(self, model: Any, sample: Sample) -> Any:
        return score(model, *sample, self._settings["temperature"])

    def items(self, ranks: Sequence[Batch], evaluates: bool) -> list[list[Item]]:
        if samples := [sample for batch in ranks for sample in batch.sampled]:
            self._sample(samples, evaluates)
        found = []
        for batch in ranks:
            rows = [p + c for p, c in batch.sampled] if evaluates else batch.trained
            rollouts: list[Rollout] = []
            for ids in rows:
                rollouts.append(self._rollouts.get(ids) or self._masked(ids, rollouts))
            found.append([Item(r, self._score(self._model, r.sample)) for r in rollouts])
        return found

    def _masked(self, ids: Ids, taken: list[Rollout]) -> Rollout:
        """A trainer may cut short, or pad over, a completion that it leaves out of the loss."""
        start = tuple(token for token in ids if TOKENS[token] != EOS)
        fitting = [
            rollout
            for whole, rollout in self._rollouts.items()
            if rollout.masked and whole[: len(start)] == start
        ]
        text = " ".join(TOKENS[token] for token in ids)
        invariants.holds(
            "it trains on what it sampled", fitting, expected="a sample", observed=text
        )
        return min(fitting, key=lambda rollout: sum(rollout is other for other in taken))

    def _sample(self, samples: list[Sample], evaluates: bool) -> None:
        settings, prompts = self._settings, [sample.prompt for sample in samples]
        size = (evaluates and settings.get("num_generations_eval")) or settings["num_generations"]
        invariants.equal(
            "a prompt is sampled num_generations times", {*map(prompts.count, prompts)}, {size}
        )
        rollouts = [
            Rollout(
                sample,
                [rule(*map(words, sample)) for rule in self._rules.values()],
                self._score(self._model, sample).logps.detach(),
                self._score(self._reference, sample).logps,
                masked=bool(settings.get("mask_truncated_completions")) and not sample.ended,
            )
            for sample in samples
        ]
        for rollout, advantage in zip(rollouts, self._defined("advantages")(rollouts, settings)):
            rollout.advantage, rollout.mean_length = advantage, mean(r.length for r in rollouts)
            self._rollouts[rollout.sample.prompt + rollout.sample.completion] = rollout
        self._tokens += 0 if evaluates else sum(map(len, itertools.chain(*samples)))
        logs = {**_lengths(samples), **self._rewards(rollouts)}
        if self._trainer == "rloo":
            logs["kl"] = token_mean((r.old - r.reference)[: r.length] for r in rollouts)
        self._generations.append(logs)

    def _rewards(self, rollouts: list[Rollout]) -> Metrics:
        logs: Metrics = {}
        for name, column in zip(self._rules, zip(*(rollout.rewards for rollout in rollouts))):
            known = [reward for reward in column if reward is not None]
            logs[f"rewards/{name}"] = logs[f"rewards/{name}/mean"] = mean(known)
            logs[f"rewards/{name}/std"] = deviation(known)
        totals = [policy_gradient.weighted(r.rewards, self._settings) for r in rollouts]
        known = [total for total in totals if total is not None]
        spreads = list(map(deviation, policy_gradient.groups(rollouts, totals)))
        return {
            **logs,
            "reward": mean(known),
            # It was the mean within groups, and later became that of the batch.
            "reward_std": (deviation(known), mean(spreads)),
            "frac_reward_zero_std": mean(spread == 0 for spread in spreads),
        }

    def loss(self, batch: list[Item], peers: list[list[Item]], step: list[list[Item]]) -> Any:
        return self._defined("loss")(batch, peers, step, self._settings)

    def metrics(self, items: list[Item]) -> Metrics:
        return dict(self._defined("metrics")(items, self._settings))

    def totals(self, evaluates: bool) -> Metrics:
        generations, self._generations = self._generations, []
        logs: Metrics = {"num_tokens": self._tokens} if generations else {}
        for name in generations[0] if generations else ():
            values = [logged[name] for logged in generations]
            several = isinstance(values[0], tuple)
            logs[name] = tuple(map(mean, zip(*values))) if several else mean(values)
        return logs


def _lengths(samples: list[Sample]) -> Metrics:
    lengths = [len(sample.completion) for sample in samples]
    ended = [len(sample.completion) for sample in samples if sample.ended] or [0]
    logs = {
        "completion_length": mean(lengths),
        "completions/clipped_ratio": mean(not sample.ended for sample in samples),
    }
    summaries: dict[str, Callable[[list[int]], Any]] = {"mean": mean, "min": min, "max": max}
    for name, summary in summaries.items():
        logs[f"completions/{name}_length"] = summary(lengths)
        logs[f"completions/{name}_terminated_length"] = summary(ended)
    return logs


def run(
    tiny: Any,
    rows: Rows | None = None,
    *,
    rules: Mapping[str, Rule] | None = None,
    completions: Sequence[str] = COMPLETIONS,
    adapter: str = "",
    evaluated: int = 0,
    pad_is_eos: bool = False,
    **options: Any,
) -> Comparison:
    """Train on `rows`, with a reward function for each rule unless `reward_model` gives them.

    After each step, evaluate on `evaluated` other prompts a rank.
    """
    rules, rows = rules or RULES["one"], rows or data.prompts(24)
    options = {
        "per_device_train_batch_size": 6,
        "per_device_eval_batch_size": 6,
        "num_generations": 3,
        "max_new_tokens": LIMIT,
        "max_steps": 1,
        # The first releases divide logits by it only to sample.
        "temperature": 1.0,
        **PLAIN_SGD,
        **options,
    }
    if tiny.takes("shuffle_dataset"):  # So that every release trains on the same prompts.
        options["shuffle_dataset"] = False
    parts = {
        "train_dataset": tiny.dataset(rows),
        "reward_model": [reward_function(*named) for named in rules.items()],
        "reward_tokenizer": None,
        **adapters.given(tiny, adapter, tiny.model),
    }
    if pad_is_eos:
        tokenizer = tiny.tokenizer(pad_is_eos=True, padding_side="left")
        parts = {"model": tiny.model(), **parts, "tokenizer": tokenizer}
    if evaluated:
        held_out = data.prompts(len(rows) + evaluated * tiny.ranks.count)[len(rows) :]
        parts |= {"eval_dataset": tiny.dataset(held_out), "eval_strategy": "steps", "eval_steps": 1}
    trainer = tiny.trainer(**{**parts, **options})
    start = starting_point(tiny, trainer, tiny.model(), adapters.config(tiny, adapter))
    policy = tiny.policy(trainer)
    recorder = Recorder(trainer, policy)
    recorder.dictate(policy, list(map(ids_of, completions)), tiny.ranks.mine, tiny.ranks.count)

    trainer.train()

    phases = recorder.phases(tiny.ranks.gather)
    oracle = functools.partial(_Online, tiny.case.trainer, rules)
    return Comparison(tiny, trainer, options, phases, (start, tiny.model()), oracle)
