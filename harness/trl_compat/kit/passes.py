"""Records every forward pass of a model, and repeats one row of it alone on a model of our own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Prompt(NamedTuple):
    """One row's prompt, as the tokenizer or the processor gives it with no special tokens added."""

    ids: tuple[int, ...]
    #: Its other inputs, such as `pixel_values`, as a batch of one.
    inputs: Mapping[str, Any] = {}
    has_images: bool = False


class Seen(NamedTuple):
    """One row of a pass, without its padding."""

    ids: tuple[int, ...]
    hidden: Any
    #: Of the loss, at each hidden state. None in a pass that nothing was learnt from.
    gradient: Any


@dataclass
class Pass:
    #: The keyword arguments of the outermost call.
    inputs: dict[str, Any]
    #: It is the first pass of `generate`, and `inputs` are the arguments of that.
    generates: bool
    hidden: Any
    gradient: Any = field(default=None, repr=False)

    def rows(self) -> Iterator[Seen]:
        ids, mask = self.inputs["input_ids"], self.inputs.get("attention_mask")
        for row in range(len(ids)):
            real = slice(None) if mask is None else mask[row].bool()
            gradient = None if self.gradient is None else self.gradient[row, real].cpu()
            yield Seen(tuple(ids[row, real].tolist()), self.hidden[row, real].cpu(), gradient)


class Recorder:
    """It watches the model's own modules, so it holds however a trainer calls them."""

    def __init__(self, model: Any) -> None:
        self.passes: list[Pass] = []
        self._inputs: dict[str, Any] | None = None
        self._generating = False
        for module in model.modules():
            if hasattr(module, "get_input_embeddings"):
                module.register_forward_pre_hook(self._enter, with_kwargs=True)
        decoder(model).register_forward_hook(self._leave)
        inner = model.get_base_model() if hasattr(model, "peft_config") else model
        if hasattr(inner, "generate"):
            self._generate, inner.generate = inner.generate, self._watch_generate

    def _watch_generate(self, *args: Any, **kwargs: Any) -> Any:
        self._enter(None, args, kwargs)
        self._generating = True
        try:
            return self._generate(*args, **kwargs)
        finally:
            self._generating = False

    def _enter(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        ids = args[0] if args else kwargs.get("input_ids")
        first = self._inputs is None and not self._generating
        if first and ids is not None and not ids.is_floating_point():
            self._inputs = {**kwargs, "input_ids": ids}

    def _leave(self, _module: Any, _args: Any, output: Any) -> None:
        if self._inputs is not None:
            one = Pass(self._inputs, self._generating, output[0].detach().clone())
            self.passes.append(one)
            self._inputs = None
            if output[0].requires_grad:
                output[0].register_hook(lambda gradient: setattr(one, "gradient", gradient))


def decoder(model: Any) -> Any:
    """The module that turns a text's embeddings into its last hidden states."""
    embeddings = model.get_input_embeddings()
    return next(one for one in model.modules() if any(c is embeddings for c in one.children()))


class Alone(NamedTuple):
    """What a model computes for one row with no padding and no neighbour."""

    hidden: Any
    logits: Any
    #: At each position but the last, that of the next token. Empty for a reward model.
    log_probs: Any


def alone(model: Any, ids: tuple[int, ...], inputs: Mapping[str, Any]) -> Alone:
    import torch

    states: list[Any] = []
    row = torch.tensor([ids])
    with decoder(model).register_forward_hook(lambda _, __, output: states.append(output[0])):
        logits = model(input_ids=row, attention_mask=torch.ones_like(row), **inputs).logits[0]
    if logits.dim() == 1:
        return Alone(states[0], logits, logits[:0])
    return Alone(states[0], logits, logits[:-1].log_softmax(-1).gather(1, row[0, 1:, None])[:, 0])
