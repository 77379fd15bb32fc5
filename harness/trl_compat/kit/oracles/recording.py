"""Records which sequences a model is given in each batch, step and evaluation of a real run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trl_compat.kit.models import EOS, PAD, TOKENS
from trl_compat.kit.oracles.scoring import Ids


class Sample(NamedTuple):
    prompt: Ids
    completion: Ids

    @property
    def ended(self) -> bool:
        return self.completion[-1] == TOKENS.index(EOS)


@dataclass
class Batch:
    """One rank's batch. Its sequences have no padding."""

    #: All that the model read, other than to generate.
    read: list[Ids] = field(default_factory=list)
    #: Those that it read with gradients on.
    trained: list[Ids] = field(default_factory=list)
    #: What it generated just before this batch.
    sampled: list[Sample] = field(default_factory=list)


class Phase(NamedTuple):
    """One optimizer step, or one evaluation."""

    evaluates: bool
    #: For each batch in turn, every rank's part.
    batches: list[tuple[Batch, ...]]
    #: The model's trainable weights when it ended, by name.
    weights: dict[str, Any]


class Recorder:
    def __init__(self, trainer: Any, model: Any) -> None:
        import transformers

        self._phases: list[tuple[bool, list[Batch]]] = []
        self._model = model
        self._weights: list[dict[str, Any]] = []
        self._batches, self._generating = [Batch()], False
        model.get_input_embeddings().register_forward_pre_hook(self._see)
        events = {
            "on_substep_end": lambda *_, **__: self._end_batch(),
            "on_prediction_step": lambda *_, **__: self._end_batch(),
            "on_step_end": lambda *_, **__: self._end_step(),
            "on_evaluate": lambda *_, **__: self._end_phase(evaluates=True),
        }
        trainer.add_callback(type("Recording", (transformers.TrainerCallback,), events)())

    def phases(self, gather: Callable[[Any], list[Any]]) -> list[Phase]:
        return [
            Phase(ranks[0][0], list(zip(*(batches for _, batches in ranks))), weights)
            for weights, *ranks in zip(self._weights, *gather(self._phases))
        ]

    def dictate(self, model: Any, completions: Sequence[Ids], rank: int, ranks: int) -> None:
        """Make the model generate these completions in turn, across the ranks and round again.

        Its real `generate` runs, with a logits processor that leaves one token possible.
        """
        import torch
        import transformers

        generate, given = model.generate, 0

        def dictated(*args: Any, **kwargs: Any) -> Any:
            samples: list[Sample] = []
            position = 0

            def allow_one(ids: Any, scores: Any) -> Any:
                nonlocal given, position
                if not samples:
                    for row, prompt in enumerate(ids.tolist(), given + rank * len(ids)):
                        samples.append(
                            Sample(_unpadded(prompt), completions[row % len(completions)])
                        )
                    given += ranks * len(ids)
                allowed = torch.full_like(scores, -torch.inf)
                for row, (_, completion) in enumerate(samples):
                    allowed[row, completion[min(position, len(completion) - 1)]] = 0
                position += 1
                return allowed

            others = kwargs.pop("logits_processor", None) or []
            processors = transformers.LogitsProcessorList([*others, allow_one])
            self._generating = True
            try:
                return generate(*args, logits_processor=processors, **kwargs)
            finally:
                self._generating = False
                self._batches[-1].sampled += samples

        model.generate = dictated

    def _see(self, _: Any, arguments: tuple[Any, ...]) -> None:
        import torch

        if not self._generating:
            rows = [_unpadded(row) for row in arguments[0].tolist()]
            self._batches[-1].read += rows
            self._batches[-1].trained += rows if torch.is_grad_enabled() else []

    def _end_batch(self) -> None:
        self._batches.append(Batch())

    def _end_step(self) -> None:
        self._end_batch()
        self._end_phase(evaluates=False)

    def _end_phase(self, *, evaluates: bool) -> None:
        self._phases.append((evaluates, self._batches[:-1]))
        self._batches = [Batch()]
        trainable = ((n, w) for n, w in self._model.named_parameters() if w.requires_grad)
        self._weights.append({name: w.detach().cpu().clone() for name, w in trainable})


def _unpadded(ids: Sequence[int]) -> Ids:
    """The pad token may be EOS, so one of those is kept, and only after another token."""
    pad, eos = TOKENS.index(PAD), TOKENS.index(EOS)
    real = [token for token in ids if token != pad]
    return tuple(token for before, token in zip([eos, *real], real) if not before == token == eos)
