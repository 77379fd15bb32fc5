"""The oracles of the trainers that learn from a dataset alone."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from trl_compat.kit import data, invariants
from trl_compat.kit.builders import PLAIN_SGD, Rows, reward_form
from trl_compat.kit.models import BOS, EOS
from trl_compat.kit.oracles import adapters, preference
from trl_compat.kit.oracles.comparison import Comparison, Metrics, Settings, starting_point
from trl_compat.kit.oracles.recording import Batch, Recorder
from trl_compat.kit.oracles.scoring import Ids, Scored, ids_of, log_sigmoid, mean, score, token_mean

Row = dict[str, Any]
SFT_LOSSES = ("nll", "chunked_nll", "dft")
KTO_LOSSES = ("kto", "apo_zero_unpaired")


class _Offline:
    """Finds a batch's rows by their prompts, which must differ."""

    def __init__(self, rows: Rows, model: Any, reference: Any, settings: Settings) -> None:
        self.rows, self.model, self.reference, self.settings = rows, model, reference, settings
        self.bos: Ids = ()
        self.eos = ids_of(EOS)
        self._tokens = 0

    def items(self, ranks: Sequence[Batch], evaluates: bool) -> list[list[Any]]:
        found = []
        for batch in ranks:
            read = batch.read if evaluates else batch.trained
            # Whether plain text gets a BOS has changed on purpose.
            self.bos = ids_of(BOS) if any(ids[:1] == ids_of(BOS) for ids in read) else ()
            rows = [row for row in self.rows if self.continuations(row, read)]
            invariants.holds("a batch holds rows", rows, expected="a prompt", observed=read)
            found.append([self.item(row, batch) for row in rows])
            self._tokens += 0 if evaluates else sum(map(self.length, rows))
        return found

    def prompt(self, row: Row) -> Ids:
        return self.bos + ids_of(row["prompt"])

    def completion(self, row: Row, key: str) -> Ids:
        return ids_of(row[key]) + self.eos

    def continuations(self, row: Row, sequences: list[Ids]) -> list[Ids]:
        prompt = self.prompt(row)
        return [ids[len(prompt) :] for ids in sequences if ids[: len(prompt)] == prompt]

    def side(self, prompt: Ids, completion: Ids) -> preference.Side:
        reference = score(self.reference, prompt, completion).logps
        return preference.Side(score(self.model, prompt, completion), reference)

    def item(self, row: Row, batch: Batch) -> Any:
        raise NotImplementedError

    def length(self, row: Row) -> int:
        keys = [key for key in ("completion", "chosen", "rejected") if key in row]
        return sum(len(self.prompt(row) + self.completion(row, key)) for key in keys)

    def totals(self, evaluates: bool) -> Metrics:
        return {"num_tokens": self._tokens}


class _Sft(_Offline):
    def prompt(self, row: Row) -> Ids:
        return ids_of(f"{BOS} {row['prompt']}")[: self.settings["max_length"]]

    def completion(self, row: Row, key: str) -> Ids:
        return ids_of(row[key])

    def item(self, row: Row, batch: Batch) -> Scored:
        ids = (self.prompt(row) + self.completion(row, "completion"))[: self.settings["max_length"]]
        start = len(self.prompt(row)) if self.settings.get("completion_only_loss") else 1
        return score(self.model, ids[:start], ids[start:])

    def loss(self, batch: list[Scored], peers: Any, step: list[list[Scored]]) -> Any:
        """A mean over all the tokens of the step."""
        tokens = sum(map(len, itertools.chain(*step)))
        return sum(self._losses(row).sum() for row in batch) * len(step) / max(1, tokens)

    def _losses(self, row: Scored) -> Any:
        if self.settings.get("compute_loss_func"):
            return row.logps**2  # As in `squared_nll`.
        if self.settings.get("loss_type") == "dft":  # arXiv 2508.05629.
            return -row.logps.exp().detach() * row.logps
        spread = self.settings["label_smoothing_factor"]
        return -(1 - spread) * row.logps - spread * row.distribution.mean(-1)

    def metrics(self, rows: list[Scored]) -> Metrics:
        return {
            "mean_token_accuracy": token_mean(row.correct for row in rows),
            "entropy": token_mean(row.entropy for row in rows),
        }


def squared_nll(outputs: Any, labels: Any, num_items_in_batch: Any = None) -> Any:
    """The `compute_loss_func` that the SFT oracle knows."""
    import torch

    logits, targets = outputs.logits[:, :-1].transpose(1, 2), labels[:, 1:]
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    count = targets.ne(-100).sum() if num_items_in_batch is None else num_items_in_batch
    return losses.square().sum() / count


class _Paired(_Offline):
    def __init__(self, trainer: str, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._loss = getattr(preference, f"{trainer}_loss")
        self._metrics = getattr(preference, f"{trainer}_metrics")

    def item(self, row: Row, batch: Batch) -> preference.Pair:
        prompt = self.prompt(row)
        chosen, rejected = (self.completion(row, key) for key in ("chosen", "rejected"))
        whole = score(self.model, prompt[:1], prompt[1:] + chosen)
        return preference.Pair(self.side(prompt, chosen), self.side(prompt, rejected), whole)

    def loss(self, batch: list[preference.Pair], peers: Any, step: Any) -> Any:
        return self._loss(batch, self.settings)

    def metrics(self, pairs: list[preference.Pair]) -> Metrics:
        return dict(self._metrics(pairs, self.settings))


class _Rated(NamedTuple):
    desirable: bool
    policy: Scored
    log_ratio: Any
    #: The log-ratio of another row's completion after this prompt.
    mismatched: float


class _Kto(_Offline):
    """arXiv 2402.01306, and 2408.06266 for APO-zero."""

    def item(self, row: Row, batch: Batch) -> _Rated:
        own = self.completion(row, "completion")
        side = self.side(self.prompt(row), own)
        ratio = (side.policy.logps - side.reference).sum()
        return _Rated(row["label"], side.policy, ratio, self._mismatched(row, batch))

    def _mismatched(self, row: Row, batch: Batch) -> float:
        if self.settings.get("loss_type", "kto") != "kto":
            return 0.0
        others = [self.completion(other, "completion") for other in self.rows if other is not row]
        read = self.continuations(row, batch.read)
        used = [completion for completion in read if completion in others]
        invariant = "the KL estimate pairs a prompt with another row's completion"
        invariants.holds(invariant, used, expected=f"one of {others}", observed=read)
        # Another row's completion may be the same as its own, which is read as well.
        own = self.completion(row, "completion")
        side = self.side(self.prompt(row), next((ids for ids in used if ids != own), own))
        return float((side.policy.logps.detach() - side.reference).sum())

    def loss(self, batch: list[_Rated], peers: list[list[_Rated]], step: Any) -> Any:
        kl, beta = (
            max(0, mean(row.mismatched for row in itertools.chain(*peers))),
            self.settings["beta"],
        )
        return mean(
            self.settings["desirable_weight"] * (1 - (beta * (row.log_ratio - kl)).sigmoid())
            if row.desirable
            else self.settings["undesirable_weight"] * (1 - (beta * (kl - row.log_ratio)).sigmoid())
            for row in batch
        )

    def metrics(self, rows: list[_Rated]) -> Metrics:
        logs = {
            "kl": max(0, mean(row.mismatched for row in rows)),
            "entropy": token_mean(row.policy.entropy for row in rows),
        }
        for name, desirable in (("chosen", True), ("rejected", False)):
            if side := [row for row in rows if row.desirable == desirable]:
                logs[f"rewards/{name}"] = self.settings["beta"] * mean(r.log_ratio for r in side)
                logs[f"logps/{name}"] = mean(row.policy.logps.sum() for row in side)
        if {"rewards/chosen", "rewards/rejected"} <= set(logs):
            logs["rewards/margins"] = logs["rewards/chosen"] - logs["rewards/rejected"]
        return logs


class _Scores(NamedTuple):
    chosen: Any
    rejected: Any
    margin: float


class _Reward(_Offline):
    """Bradley-Terry, with the margin of arXiv 2307.09288 and the centring of 2312.09244."""

    def item(self, row: Row, batch: Batch) -> _Scores:
        import torch

        # Newer releases add EOS on purpose.
        self.eos = ids_of(EOS) if any(ids[-1:] == ids_of(EOS) for ids in batch.read) else ()
        chosen, rejected = (
            self.model(input_ids=torch.tensor([self.prompt(row) + self.completion(row, key)]))
            for key in ("chosen", "rejected")
        )
        return _Scores(chosen.logits.sum(), rejected.logits.sum(), row.get("margin", 0))

    def loss(self, batch: list[_Scores], peers: Any, step: Any) -> Any:
        centring = self.settings.get("center_rewards_coefficient", 0)
        return mean(
            -log_sigmoid(chosen - rejected - margin) + centring * (chosen + rejected) ** 2
            for chosen, rejected, margin in batch
        )

    def metrics(self, pairs: list[_Scores]) -> Metrics:
        rewards = [reward for pair in pairs for reward in (pair.chosen, pair.rejected)]
        return {
            "accuracy": mean(float(pair.chosen > pair.rejected) for pair in pairs),
            "margin": mean(pair.chosen - pair.rejected for pair in pairs),
            "min_reward": min(rewards),
            "mean_reward": mean(rewards),
            "max_reward": max(rewards),
        }


_ORACLES: dict[str, Any] = {
    "sft": _Sft,
    "kto": _Kto,
    "reward": _Reward,
    **{name: functools.partial(_Paired, name) for name in ("dpo", "cpo", "orpo")},
}


def rows_for(trainer: str, count: int) -> Rows:
    """Rows for `run`. Each has a `prompt`, which for SFT and Reward is joined to the rest."""
    if trainer == "sft":
        return [
            {"prompt": data.prompt(n), "completion": data.answer(n) + EOS} for n in range(count)
        ]
    return data.ratings(count) if trainer == "kto" else data.preferences(count)


def _dataset(tiny: Any, rows: Rows, options: dict[str, Any]) -> Any:
    if tiny.case.trainer == "sft" and not options.get("completion_only_loss"):
        rows = [{"text": row["prompt"] + row["completion"]} for row in rows]
    if tiny.case.trainer == "reward":
        sides = ("chosen", "rejected")
        texts = [{side: row["prompt"] + row[side] for side in sides} for row in rows]
        rows = [
            {**form, **({"margin": row["margin"]} if "margin" in row else {})}
            for row, form in zip(rows, reward_form(texts, tiny.tokenizer()))
        ]
    return tiny.dataset(rows)


def _reference(tiny: Any) -> Any:
    """One that differs from the policy, so that the first step's log-ratios are not all zero."""
    reference = tiny.model(seed=1)
    if tiny.case.trainer == "kto":
        # So sure of itself that the KL estimate is positive, and is not cut off at zero.
        reference.get_output_embeddings().weight.data *= 3
    return reference


def run(
    tiny: Any,
    rows: Rows | None = None,
    *,
    adapter: str = "",
    evaluated: int = 0,
    pad_is_eos: bool = False,
    **options: Any,
) -> Comparison:
    """Train on `rows`, all in each step. After each step, evaluate on `evaluated` others."""
    name, batches = tiny.case.trainer, options.get("gradient_accumulation_steps", 1)
    size = options.get("per_device_train_batch_size", 4 // batches)
    count = len(rows) if rows else size * batches * tiny.ranks.count
    held_out = rows_for(name, count + evaluated * tiny.ranks.count)[count:]
    rows = rows or rows_for(name, count)
    build = tiny.scorer if name == "reward" else tiny.model
    options = {"per_device_train_batch_size": size, "max_steps": 1, **PLAIN_SGD, **options}
    parts = {"train_dataset": _dataset(tiny, rows, options), **adapters.given(tiny, adapter, build)}
    if pad_is_eos:
        parts = {"model": build(), **parts, "tokenizer": tiny.tokenizer(pad_is_eos=True)}
    if evaluated:
        parts |= {"eval_dataset": _dataset(tiny, held_out, options)}
        parts |= {"eval_strategy": "steps", "eval_steps": 1}
    separate = tiny.takes("ref_model") and not adapter and "ref_model" not in options
    if tiny.takes("ref_model"):
        parts["ref_model"] = _reference(tiny) if separate else None
    trainer = tiny.trainer(**{**parts, **options})
    start = starting_point(tiny, trainer, build(), adapters.config(tiny, adapter))
    recorder = Recorder(trainer, tiny.policy(trainer))

    trainer.train()

    return Comparison(
        tiny,
        trainer,
        {"max_length": 64, **options},
        recorder.phases(tiny.ranks.gather),
        (start, _reference(tiny) if separate else build()),
        functools.partial(_ORACLES[name], rows + held_out),
    )
