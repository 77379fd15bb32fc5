"""What a language model makes of one completion, with no batch and no padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from trl_compat.kit.models import EOS, TOKENS

Ids = tuple[int, ...]


def ids_of(text: str) -> Ids:
    return tuple(TOKENS.index(word) for word in text.replace(EOS, f" {EOS} ").split())


@dataclass(frozen=True)
class Scored:
    """Each tensor has one row for each token of the completion."""

    ids: Any
    logits: Any

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def distribution(self) -> Any:
        return self.logits.log_softmax(-1)

    @property
    def logps(self) -> Any:
        return self.distribution.gather(1, self.ids[:, None])[:, 0]

    @property
    def entropy(self) -> Any:
        return -(self.distribution.exp() * self.distribution).sum(-1)

    @property
    def correct(self) -> Any:
        return (self.logits.argmax(-1) == self.ids).double()


def score(model: Any, prompt: Ids, completion: Ids, temperature: float = 1.0) -> Scored:
    import torch

    logits = model(input_ids=torch.tensor([prompt + completion])).logits[0]
    # Counted from the end, since prompt tuning puts tokens of its own before the prompt.
    predicting = logits[-len(completion) - 1 : -1].double()
    return Scored(torch.tensor(completion, dtype=torch.long), predicting / temperature)


def mean(values: Iterable[Any]) -> Any:
    """Of no values, it is NaN."""
    listed = list(values)
    return sum(listed) / len(listed) if listed else float("nan")


def token_mean(rows: Iterable[Any]) -> Any:
    """The mean of all the values in some vectors of unequal length."""
    listed = list(rows)
    return sum(row.sum() for row in listed) / max(1, sum(map(len, listed)))


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation."""
    if len(values) < 2:
        return float("nan")
    centre = mean(values)
    return float((sum((value - centre) ** 2 for value in values) / (len(values) - 1)) ** 0.5)


def log_sigmoid(values: Any) -> Any:
    import torch

    return torch.nn.functional.logsigmoid(values)


def stack(values: Iterable[Any]) -> Any:
    import torch

    return torch.stack(list(values))
