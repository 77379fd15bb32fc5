"""Sees what a model is fed and which tokens it learns from, whatever the trainer calls them.

It looks at the model, not at the trainer: a position is trained on if a gradient reaches its last
hidden state. That holds for any loss, in any release.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from trl_compat.model.families import FAMILIES


@dataclass(frozen=True)
class Row:
    """One sequence of a batch that was trained on."""

    #: Its tokens, without padding.
    ids: tuple[int, ...]
    #: The positions in `ids` that a gradient reached. A language model predicts the next token.
    reached: tuple[int, ...]
    #: How many positions of padding a gradient reached.
    padding_reached: int
    #: Whether there is padding between its tokens, as where the model has sampled the pad token.
    has_gaps: bool
    #: The last hidden state at each position of `ids`.
    hidden: Any
    #: The position id of each of `ids`, if the model was given any. Packing restarts them.
    positions: tuple[int, ...] = ()
    #: Its length with padding.
    width: int = 0


class Spy:
    def __init__(self, model: Any) -> None:
        self._batches: list[tuple[Any, ...]] = []
        body(model).register_forward_hook(self._see, with_kwargs=True)

    def _see(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        hidden, ids = output[0], args[0] if args else kwargs.get("input_ids")
        if hidden.requires_grad and ids is not None:
            seen = (ids, kwargs.get("attention_mask"), kwargs.get("position_ids"), hidden.detach())
            hidden.register_hook(lambda gradient: self._batches.append((*seen, gradient)))

    def rows(self) -> list[Row]:
        import torch

        rows = []
        for ids, mask, positions, hidden, gradient in self._batches:
            attended = torch.ones_like(ids).bool() if mask is None else mask.bool()
            numbered = positions is not None and positions.shape == ids.shape
            reached = gradient.ne(0).any(dim=-1)
            rows += [
                Row(
                    tuple(ids[row, real].tolist()),
                    tuple(reached[row, real].nonzero().flatten().tolist()),
                    int(reached[row, ~real].sum()),
                    bool(real.nonzero().flatten().diff().gt(1).any()),
                    hidden[row, real].cpu(),
                    tuple(positions[row, real].tolist()) if numbered else (),
                    len(real),
                )
                for row, real in enumerate(attended)
            ]
        return rows


def note_inputs(model: Any, rows: list[tuple[int, ...]]) -> None:
    """From now on, adds to `rows` each whole sequence that the model reads, without padding."""

    def note(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        ids, mask = args[0] if args else kwargs["input_ids"], kwargs.get("attention_mask")
        mask = ids.new_ones(ids.shape) if mask is None else mask
        if ids.shape[1] > 1 and mask.shape == ids.shape:  # Not a step of generation.
            rows.extend(tuple(row[real.bool()].tolist()) for row, real in zip(ids, mask))

    body(model).register_forward_pre_hook(note, with_kwargs=True)


def body(model: Any) -> Any:
    """The transformer under a model's head and adapters."""
    names = {f"{family.stem}Model" for family in FAMILIES.values()}
    names |= {"T5Stack", "Gemma3TextModel"}  # An encoder, and what early Gemma 3 models have.
    return next(module for module in model.modules() if type(module).__name__ in names)
