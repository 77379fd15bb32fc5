"""Replays a recorded run by the definitions, and holds the trainer to the result."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Protocol

from trl_compat.kit import invariants, models
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.oracles.recording import Batch, Phase, Sample
from trl_compat.kit.oracles.scoring import mean

UPDATE = "the update follows the loss as defined"
LOSS = "the loss is as defined"
#: Relative. Sums in fp32 are taken in another order.
NOISE = 1e-4
#: Absolute. An update is the difference of two sets of weights in fp32.
WEIGHT_NOISE = 2e-6
#: Absolute, and relative above 1. Some releases round their logs to four decimals.
LOG_NOISE = 2e-4

#: For each name, its value, or a tuple with one value for each reading.
Metrics = dict[str, Any]


class Settings:
    """A trainer's options, and one reading of what the definitions leave open."""

    def __init__(self, options: Mapping[str, Any], chosen: Mapping[str, bool]) -> None:
        self._options, self.chosen = options, dict(chosen)

    def get(self, name: str, absent: Any = None) -> Any:
        """An option's value, or `absent` if it is None or the release does not have it."""
        value = self._options.get(name)
        return absent if value is None else getattr(value, "value", value)

    def __getitem__(self, name: str) -> Any:
        return self._options[name]

    def either(self, reading: str) -> bool:
        """Whether this replay follows a reading. The run is replayed both with and without it."""
        return self.chosen.setdefault(reading, False)


class Oracle(Protocol):
    """One trainer's definitions, for one replay. An item is a row with the model's outputs."""

    def items(self, ranks: Sequence[Batch], evaluates: bool) -> list[list[Any]]:
        """For each rank, the items of its batch."""

    def loss(self, batch: list[Any], peers: list[list[Any]], step: list[list[Any]]) -> Any:
        """One batch's loss. The step's is the mean over `step`; `peers` ran at the same time."""

    def metrics(self, items: list[Any]) -> Metrics: ...

    def totals(self, evaluates: bool) -> Metrics:
        """What is logged for the phase that has just ended, other than means over its batches."""


@dataclass
class Replay:
    update: Any = 0
    #: For each step and each evaluation: every value that each logged name may have.
    steps: list[dict[str, list[float]]] = field(default_factory=list)
    evaluations: list[dict[str, list[float]]] = field(default_factory=list)


class Comparison:
    def __init__(
        self,
        tiny: Any,
        trainer: Any,
        options: Mapping[str, Any],
        phases: list[Phase],
        start: tuple[Any, Any],
        oracle: Callable[[Any, Any, Settings], Oracle],
    ) -> None:
        """`start` is the model before training, and its reference."""
        self.trainer, self.phases = trainer, phases
        self._start, self._oracle = start, oracle
        # Some releases gather their numbers only for the rank that reports them.
        self._history = tiny.ranks.gather(trainer.state.log_history)[0]
        self._options = {**vars(trainer.args), **options}
        self._names = [name for name, w in start[0].named_parameters() if w.requires_grad]
        self.update = self._weights(tiny.policy(trainer)) - self._weights(start[0])

    @property
    def samples(self) -> list[Sample]:
        """All that was generated, in order, and rank by rank within a batch."""
        batches = (batch for phase in self.phases for ranks in phase.batches for batch in ranks)
        return [sample for batch in batches for sample in batch.sampled]

    @functools.cached_property
    def expected(self) -> Replay:
        """The reading whose update and losses are the trainer's, or else the nearest."""
        return min(
            self._replays,
            key=lambda replay: (
                0 if self._update_matches(replay) else float((self.update - replay.update).norm()),
                bool(self._wrong(replay, "loss", evaluates=False)),
            ),
        )

    def same_training(self) -> None:
        """The trainer took the steps of plain SGD on the loss as defined, and logged that loss."""
        losses = self._logged("loss", evaluates=False)
        finite = losses and all(map(math.isfinite, losses))
        invariants.holds("the loss is finite", finite, expected="numbers", observed=losses)
        off = not self._update_matches(self.expected)
        if off and self._options["gradient_accumulation_steps"] > 1:
            invariants.accumulated(self.update, self.expected.update, NOISE)
        self._same([self.expected], "loss", LOSS, evaluates=False)
        if off:
            invariants.close(UPDATE, self.update, self.expected.update, NOISE)

    def same_logs(self, *wanted: str, evaluates: bool = False) -> None:
        """The logged numbers whose names match these patterns are as defined."""
        phases = self.expected.evaluations if evaluates else self.expected.steps
        names = [name for name in phases[0] if any(fnmatchcase(name, one) for one in wanted)]
        # What a release logs in training, it should log in evaluation.
        logged = [n for n in names if self._logged(n, evaluates) or self._logged(n, False)]
        if not logged:
            raise UnsupportedError(f"this trainer does not log {' or '.join(wanted)}")
        for name in logged:
            invariant = f"it logs {'eval_' * evaluates}{name} as defined"
            self._same([self.expected, *self._replays], name, invariant, evaluates)

    def _same(self, replays: list[Replay], name: str, invariant: str, evaluates: bool) -> None:
        wrong = [self._wrong(replay, name, evaluates) for replay in replays]
        if wrong[0] and all(wrong):
            invariants.holds(invariant, False, expected=wrong[0][0], observed=wrong[0][1])

    def _wrong(self, replay: Replay, name: str, evaluates: bool) -> tuple[str, str] | None:
        """What was expected and what was logged, if they differ."""
        phases = replay.evaluations if evaluates else replay.steps
        every = 1 if evaluates else int(self._options["logging_steps"])
        windows = [phases[start : start + every] for start in range(0, len(phases), every)]
        due = [
            window[-1][name]
            if name == "num_tokens"  # It is a running total.
            else [mean(values) for values in zip(*(phase[name] for phase in window))]
            for window in windows
            if name in window[0]
        ]
        logged = self._logged(name, evaluates)
        if len(logged) == len(due) and all(map(_is_one_of, logged, due)):
            return None
        readings = (" or ".join(dict.fromkeys(map(_show, values))) for values in due)
        return ", then ".join(readings), ", then ".join(map(_show, logged)) or "nothing"

    def _logged(self, name: str, evaluates: bool) -> list[Any]:
        names = [name]
        if evaluates:  # KTO began with a slash after the prefix.
            names = [f"eval_{name}", f"eval/{name}"]
        return [entry[key] for entry in self._history for key in names if key in entry]

    def _update_matches(self, replay: Replay) -> bool:
        distance = (self.update - replay.update).norm()
        return bool(distance <= max(NOISE * replay.update.norm(), WEIGHT_NOISE))

    def _weights(self, model: Any) -> Any:
        import torch

        named = dict(model.named_parameters())
        return torch.cat([named[name].detach().cpu().double().flatten() for name in self._names])

    @functools.cached_property
    def _replays(self) -> list[Replay]:
        """One for each combination of the readings that the run meets."""
        waiting: list[dict[str, bool]] = [{}]
        replays = []
        while waiting:
            given = waiting.pop(0)
            settings = Settings(self._options, given)
            replays.append(self._replay(settings))
            met = list(settings.chosen.items())
            waiting += [{**dict(met[:n]), met[n][0]: True} for n in range(len(given), len(met))]
        return replays

    def _replay(self, settings: Settings) -> Replay:
        model, reference = map(copy.deepcopy, self._start)
        named = model.named_parameters()
        trained = any("lora_B" in name and weight.any() for name, weight in named)
        if trained and settings.either("the reference keeps the adapter"):
            reference = copy.deepcopy(model)
        oracle, replay = self._oracle(model, reference.requires_grad_(False), settings), Replay()
        for phase in self.phases:
            batches = [oracle.items(ranks, phase.evaluates) for ranks in phase.batches]
            step = list(itertools.chain(*batches))
            losses = [
                mean(
                    oracle.loss(batch, peers, peers if phase.evaluates else step) for batch in peers
                )
                for peers in batches
            ]
            logs = _means(oracle, batches, losses)
            logs |= {name: _readings(v) for name, v in oracle.totals(phase.evaluates).items()}
            (replay.evaluations if phase.evaluates else replay.steps).append(logs)
            if not phase.evaluates:
                logs["loss"] = _readings(mean(losses))
                before = self._weights(model)
                logs["grad_norm"] = [_descend(model, mean(losses), settings["learning_rate"])]
                replay.update = replay.update + self._weights(model) - before
                # Go on from where the trainer is, so that a wrong update hides no other fault.
                model.load_state_dict(phase.weights, strict=False)
                every = settings.get("ref_model_sync_steps")
                if settings.get("sync_ref_model") and len(replay.steps) % every == 0:
                    _mix(reference, model, settings["ref_model_mixup_alpha"])
        return replay


def starting_point(tiny: Any, trainer: Any, model: Any, adapter: Any) -> Any:
    """`model`, which the trainer has never seen, with the adapter that the trainer starts from."""
    if adapter is None:
        return model
    import peft

    model = models.with_fixed_adapters(peft.get_peft_model(model, copy.deepcopy(adapter)))
    theirs = dict(tiny.policy(trainer).named_parameters())
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weight.data.copy_(theirs[name])
    return model.eval()


def _means(oracle: Oracle, batches: list[list[list[Any]]], losses: list[Any]) -> Metrics:
    """A number covers all ranks' rows. Batches may count alike, or by their rows or tokens."""
    rows = [list(itertools.chain(*peers)) for peers in batches]
    each = [oracle.metrics(batch) for batch in rows]
    logs = {}
    for name, pooled in oracle.metrics(list(itertools.chain(*rows))).items():
        readings = zip(*(_readings(metrics[name]) for metrics in each if name in metrics))
        logs[name] = [*map(mean, readings), *_readings(pooled)]
    if "nll_loss" in logs:  # It is a term of the loss, in which each rank's batch counts alike.
        terms = (oracle.metrics(batch)["nll_loss"] for batch in itertools.chain(*batches))
        logs["nll_loss"] += _readings(mean(terms))
    by_rows = sum(loss * len(batch) for loss, batch in zip(losses, rows)) / sum(map(len, rows))
    return {**logs, "loss": _readings(by_rows)}


def _descend(model: Any, loss: Any, rate: float) -> float:
    """Take a step of plain SGD, and return the gradient's norm."""
    model.zero_grad()
    if getattr(loss, "requires_grad", False):
        loss.backward()
    reached = [weight for weight in model.parameters() if weight.grad is not None]
    for weight in reached:
        weight.data -= rate * weight.grad
    return math.sqrt(sum(float(weight.grad.square().sum()) for weight in reached))


def _mix(reference: Any, model: Any, share: float) -> None:
    """TR-DPO, arXiv 2404.09656."""
    for old, new in zip(reference.parameters(), model.parameters()):
        old.data.lerp_(new.data, share)


def _readings(value: Any) -> list[float]:
    values = value if isinstance(value, tuple) else (value,)
    return [float(one.detach() if hasattr(one, "detach") else one) for one in values]


def _is_one_of(logged: float | None, values: list[float]) -> bool:
    if logged is None or math.isnan(logged):
        return any(map(math.isnan, values))
    return any(abs(logged - value) <= LOG_NOISE * max(1, abs(value)) for value in values)


def _show(value: float | None) -> str:
    return "None" if value is None else f"{value:.5g}"
