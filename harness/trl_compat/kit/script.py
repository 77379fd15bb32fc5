"""Makes a model write given replies, through the `logits_processor` that `generate` takes.

The real `generate` runs, with the trainer's own settings for stopping and padding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Ids = tuple[int, ...]
#: Takes a context, and how many rows before it in the batch have the same. Gives the reply.
Reply = Callable[[Ids, int], Sequence[int]]


class Exchange(NamedTuple):
    #: What the model generated from, without padding.
    context: Ids
    #: What it was told to write. The trainer may stop it sooner.
    reply: Ids
    #: Whether padding stood between the context and the reply.
    padded_after: bool


class Script:
    def __init__(self, model: Any, reply: Reply, filler: int) -> None:
        """`filler` is written after a reply, so that a trainer which fails to stop shows it."""
        self.exchanges: list[Exchange] = []
        self._reply, self._filler, self._generate = reply, filler, model.generate
        model.generate = self._scripted

    def _scripted(self, *args: Any, **kwargs: Any) -> Any:
        import torch
        import transformers

        batch: list[Exchange] = []
        steps = iter(range(1 << 30))

        def force(ids: Any, scores: Any) -> Any:
            step = next(steps)
            if step == 0:
                batch.extend(self._begin(ids, kwargs.get("attention_mask")))
            forced = torch.full_like(scores, -torch.inf)
            for row, (_, reply, _) in enumerate(batch):
                forced[row, reply[step] if step < len(reply) else self._filler] = 0
            return forced

        processors = [*(kwargs.pop("logits_processor", None) or ()), force]
        forcing = transformers.LogitsProcessorList(processors)
        return self._generate(*args, logits_processor=forcing, **kwargs)

    def _begin(self, ids: Any, mask: Any) -> list[Exchange]:
        mask = ids.new_ones(ids.shape) if mask is None else mask
        mask = mask.repeat_interleave(len(ids) // len(mask), dim=0).bool()
        seen: Counter[Ids] = Counter()
        batch = []
        for row, real in zip(ids, mask):
            context = tuple(row[real].tolist())
            batch.append(
                Exchange(context, tuple(self._reply(context, seen[context])), not real[-1])
            )
            seen[context] += 1
        self.exchanges += batch
        return batch


def sampled(tokenizer: Any, text: str) -> list[int]:
    """Tokens that a model may sample and a tokenizer would never give: "very" comes in two.

    A trainer that decodes a reply and tokenizes it again does not get these back.
    """
    ids = []
    for token in tokenizer.tokenize(text, add_special_tokens=False):
        parts = [token[:-1], token[-1]] if token.endswith("very") else [token]
        ids += tokenizer.convert_tokens_to_ids(parts)
    return ids
