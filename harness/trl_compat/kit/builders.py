"""What each trainer needs to train: one small builder a trainer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from trl_compat.kit import data
from trl_compat.kit.ranks import Ranks
from trl_compat.model.ranges import Ranges, installed

Options = dict[str, Any]
Rows = list[dict[str, Any]]

#: For comparing updates: Adam and clipping hide errors of scale.
PLAIN_SGD: Options = {"optim": "sgd", "max_grad_norm": 0.0, "learning_rate": 0.1}
#: The word that ends each step of a row for PRM.
STEP_SEPARATOR = "and"


class Parts(Protocol):
    """What a builder uses of the `tiny` fixture."""

    ranks: Ranks

    def model(self, tokenizer: Any, seed: int = 0) -> Any: ...

    def scorer(self, tokenizer: Any, seed: int = 1) -> Any: ...


@dataclass(frozen=True)
class Builder:
    #: A number of rows and a tokenizer, to rows in the form that this stack's trainer reads.
    rows: Callable[[int, Any], Rows]
    #: The options so far, to the trainer's own defaults.
    defaults: Callable[[Parts, Options], Options]
    #: It trains a model with one output a sequence.
    scores: bool = False
    #: It trains a model that gives each token a label.
    labels_tokens: bool = False


def own_loop(name: str) -> bool:
    """PPO, and RLOO until trl 0.22, replace Trainer's loop with their own."""
    return name == "ppo" or (name == "rloo" and _trl("<0.22"))


def _trl(bound: str) -> bool:
    return Ranges(f"trl{bound}").hold(installed(["trl"]))


def _prompt_ids(count: int, tokenizer: Any) -> Rows:
    return [{"input_ids": tokenizer(data.prompt(row))["input_ids"]} for row in range(count)]


def _reward_rows(count: int, tokenizer: Any) -> Rows:
    sides = ("chosen", "rejected")
    pairs = [{side: row["prompt"] + row[side] for side in sides} for row in data.preferences(count)]
    return reward_form(pairs, tokenizer)


def reward_form(pairs: Rows, tokenizer: Any) -> Rows:
    """Pairs of texts, as this stack's RewardTrainer reads them."""
    if _trl(">=0.12"):
        return pairs
    # Until then the user tokenized the pairs.
    return [
        {f"{key}_{side}": ids for side in pair for key, ids in tokenizer(pair[side]).items()}
        for pair in pairs
    ]


def _sft(tiny: Parts, options: Options) -> Options:
    # Only the releases that take this as an argument of the trainer lack a default for it.
    plain = "text" in next(iter(options["train_dataset"]))
    return {"dataset_text_field": "text"} if plain and _trl("<0.13") else {}


def _pairs(tiny: Parts, options: Options) -> Options:
    return {"max_prompt_length": 32}


def _reference(tiny: Parts, options: Options) -> Options:
    """With LoRA, the reference is the model with its adapter turned off."""
    if options.get("peft_config") or "ref_model" in options:
        return {}
    return {"ref_model": tiny.model(options["tokenizer"])}


def _pairs_with_reference(tiny: Parts, options: Options) -> Options:
    return {**_pairs(tiny, options), **_reference(tiny, options)}


def _sampling(tiny: Parts, options: Options) -> Options:
    defaults: Options = {"max_new_tokens": 6, "num_generations": 2, "max_prompt_length": 32}
    if "judge" not in options:
        defaults["reward_tokenizer"] = options["tokenizer"]
        if "reward_model" not in options:
            defaults["reward_model"] = tiny.scorer(options["tokenizer"])
    return defaults


def _online_dpo(tiny: Parts, options: Options) -> Options:
    return {**_sampling(tiny, options), **_reference(tiny, options)}


def _episodes(tiny: Parts, options: Options) -> Options:
    """For the trainers with their own loop, which count episodes and not steps."""
    batch = options["per_device_train_batch_size"] * options.get("gradient_accumulation_steps", 1)
    return {
        "ref_model": None,
        **_online_dpo(tiny, options),
        "total_episodes": options["max_steps"] * batch * tiny.ranks.count,
        "num_ppo_epochs": 1,
        "num_sample_generations": 0,
        "eval_dataset": options["train_dataset"],
    }


def _ppo(tiny: Parts, options: Options) -> Options:
    return {**_episodes(tiny, options), "value_model": tiny.scorer(options["tokenizer"], seed=2)}


def _rloo(tiny: Parts, options: Options) -> Options:
    return _episodes(tiny, options) if own_loop("rloo") else _sampling(tiny, options)


def _rloo_rows(count: int, tokenizer: Any) -> Rows:
    return _prompt_ids(count, tokenizer) if own_loop("rloo") else data.prompts(count)


def _conversations(count: int, tokenizer: Any) -> Rows:
    return [data.as_chat(row) for row in data.texts(count)]


def _gkd(tiny: Parts, options: Options) -> Options:
    """It learns from the dataset's own answers, unless a case raises `lmbda`."""
    teacher = tiny.model(options["tokenizer"], seed=1)
    return {"teacher_model": teacher, "lmbda": 0.0, "max_new_tokens": 6}


def _steps(count: int, tokenizer: Any) -> Rows:
    """Two steps a row: a right one, and then one that is right in every other row."""
    return [
        {
            "prompt": rated["prompt"],
            "completions": [data.answer(row + 1), rated["completion"]],
            "labels": [True, rated["label"]],
        }
        for row, rated in enumerate(data.ratings(count))
    ]


def _prm(tiny: Parts, options: Options) -> Options:
    # The default is a line break, which is no token here.
    return {"step_separator": STEP_SEPARATOR}


BUILDERS = {
    "sft": Builder(lambda count, _: data.texts(count), _sft),
    "dpo": Builder(lambda count, _: data.preferences(count), _pairs_with_reference),
    "kto": Builder(lambda count, _: data.ratings(count), _pairs_with_reference),
    "orpo": Builder(lambda count, _: data.preferences(count), _pairs),
    "cpo": Builder(lambda count, _: data.preferences(count), _pairs),
    "reward": Builder(_reward_rows, lambda tiny, options: {}, scores=True),
    "online-dpo": Builder(lambda count, _: data.prompts(count), _online_dpo),
    "ppo": Builder(_prompt_ids, _ppo),
    "rloo": Builder(_rloo_rows, _rloo),
    "grpo": Builder(lambda count, _: data.prompts(count), _sampling),
    "gkd": Builder(_conversations, _gkd),
    "bco": Builder(lambda count, _: data.ratings(count), _pairs_with_reference),
    "prm": Builder(_steps, _prm, labels_tokens=True),
    "xpo": Builder(lambda count, _: data.prompts(count), _online_dpo),
    "nash-md": Builder(lambda count, _: data.prompts(count), _online_dpo),
}
