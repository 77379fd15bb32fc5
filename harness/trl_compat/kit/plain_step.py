"""Holds one step of a trainer to plain forward passes of the model, one unpadded row at a time.

The losses that it covers depend on the model only through the log-probabilities of tokens. So the
gradient at a hidden state must be a multiple of that of the next token's log-probability. The
multiples can be read off, and then give the whole update, whatever the loss. For SFT, DPO and
Reward they are also held to the loss's definition.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from trl_compat.kit import data, invariants, models, passes
from trl_compat.kit.builders import PLAIN_SGD, Options
from trl_compat.kit.passes import Alone, Pass, Prompt, Recorder, Seen
from trl_compat.kit.tiny import Tiny
from trl_compat.kit.trainers import ALL_ONLINE

#: fp32 sums in another order.
NOISE = 2e-4
#: An update is a small difference of fp32 weights, and logs are rounded to four digits.
UPDATE_NOISE = LOG_NOISE = 1e-3
_BOS = models.TOKENS.index(models.BOS)
_SUBJECTS = [models.TOKENS.index(word) for word in data.SUBJECTS]
_BETA = 0.3


class _Trained(NamedTuple):
    #: Its place in the dataset.
    row: int
    seen: Seen
    plain: Alone

    @property
    def output(self) -> Any:
        """What a loss is made from: the log-probabilities, or a reward model's score."""
        return self.plain.log_probs if len(self.plain.log_probs) else self.plain.logits

    @property
    def learnt(self) -> list[int]:
        """The positions from which a gradient came, each for the token after it."""
        return self.seen.gradient.ne(0).any(-1).nonzero().flatten().tolist()  # type: ignore[no-any-return]


def by_place(completions: Sequence[Any], **_: Any) -> list[float]:
    """A reward that differs for any two samples, so that each of them teaches something."""
    return [place**1.5 for place in range(len(completions))]


class Step:
    """A trainer that takes all the rows in one step of plain SGD, in `batches` batches.

    `prompts` are those of the dataset's rows, each of which begins with another of the subjects.
    """

    def __init__(
        self, tiny: Tiny, prompts: Sequence[Prompt], batches: int = 1, **options: Any
    ) -> None:
        self.tiny, self.prompts, self.name = tiny, prompts, tiny.case.trainer
        tokenizer, lora = options["tokenizer"], options.get("peft_config")
        places = len(prompts) * tiny.samples_a_prompt // tiny.ranks.count
        chosen: Options = {**PLAIN_SGD, "max_steps": 1, "gradient_accumulation_steps": batches}
        chosen["per_device_train_batch_size"] = places // batches
        chosen["per_device_eval_batch_size"] = places
        wanted = {"beta": _BETA, "temperature": 1.0, "max_length": 256, "max_prompt_length": 128}
        chosen |= {option: value for option, value in wanted.items() if tiny.takes(option)}
        if self.name in ("grpo", "rloo"):
            chosen["reward_model"] = by_place
        # A reference that differs from the model, where the trainer takes one.
        differs = tiny.takes("ref_model") and not lora and "ref_model" not in options
        if differs:
            chosen["ref_model"] = tiny.model(tokenizer, seed=1)
        self.trainer = tiny.trainer(**{**chosen, **options})

        self.model = tiny.trainee(tokenizer)
        self._reference = tiny.model(tokenizer, seed=1) if differs else self.model
        if lora:
            import peft

            self.model = models.with_fixed_adapters(peft.get_peft_model(self.model, lora))
        self._cache: dict[tuple[int, tuple[int, ...]], Alone] = {}
        self.passes = Recorder(tiny.policy(self.trainer)).passes
        reference = getattr(self.trainer, "ref_model", None)
        self._reference_passes = [] if reference is None else Recorder(reference).passes

    def check(
        self, *, learns_prompts: bool = False, scale: bool = False, extra_loss: Any = 0.0
    ) -> None:
        """After training. `extra_loss` is a term of `self.model` that the loss should also have.

        What a loss is divided by is checked only with `scale`. Many stacks get that wrong for every
        model, which would hide all else.
        """
        self.check_passes()
        batches = [
            [self._trained(seen) for seen in one.rows()]
            for one in self.passes
            if one.gradient is not None
        ]
        trained = [one for batch in batches for one in batch]
        rows = sorted({one.row for one in trained})
        invariants.equal("each row is trained on", rows, list(range(len(self.prompts))))
        if self.name != "reward":
            for one in trained:
                self._check_tokens(one, learns_prompts)
            loss = sum(self._as_weighed(batch) for batch in batches) + extra_loss
        if self.name == "reward" or (scale and self.name in ("sft", "dpo")):
            loss = self._defined(trained, [one.output for one in trained]) + extra_loss
            logged = self.tiny.losses(self.trainer)
            invariants.close("the loss is as defined", logged, loss, LOG_NOISE)
        check_update(self.tiny, self.trainer, self.model, loss)
        if self.name in ("grpo", "rloo"):
            for kl in self.tiny.logged(self.trainer, "kl"):
                same = abs(kl) < 1e-4
                invariants.holds(
                    "a model is at no distance from itself", same, expected=0, observed=kl
                )

    def check_passes(self) -> None:
        """In each pass so far, each row has the hidden states that it has alone."""
        invariants.holds("the model is called", self.passes, expected="a pass", observed="none")
        for one in self.passes:
            self._check_pass(one, self.model, "generation" if one.generates else "the model")
        for one in self._reference_passes:
            self._check_pass(one, self._reference, "the reference")

    def _check_pass(self, one: Pass, model: Any, who: str) -> None:
        for seen in one.rows():
            prompt = self.prompts[self._row_of(seen.ids)]
            fed, due = _after_bos(seen.ids), _after_bos(prompt.ids)
            invariants.equal(f"{who} gets a row's own prompt", fed[: len(due)], due)
            if prompt.has_images:
                missing = [name for name in prompt.inputs if one.inputs.get(name) is None]
                invariants.equal(f"{who} gets each input that the processor gives", missing, [])
            plain = self._alone(model, seen.ids).hidden
            invariants.close(f"{who} computes a row as it does alone", seen.hidden, plain, NOISE)

    def _check_tokens(self, one: _Trained, learns_prompts: bool) -> None:
        ids, learnt = one.seen.ids, [position + 1 for position in one.learnt]
        start = len(ids) - len(_after_bos(ids)) + len(_after_bos(self.prompts[one.row].ids))
        answer = list(range(start, len(ids)))
        # Two samples that are the same cancel out under some losses.
        if learnt or self.name not in ALL_ONLINE:
            invariants.equal("the answer is trained on", [p for p in learnt if p >= start], answer)
        if not learns_prompts:
            invariants.equal("the prompt is not trained on", [p for p in learnt if p < start], [])

    def _row_of(self, ids: tuple[int, ...]) -> int:
        row = next((_SUBJECTS.index(id) for id in ids if id in _SUBJECTS), len(self.prompts))
        known = row < len(self.prompts)
        invariants.holds("a row keeps its text", known, expected="a prompt", observed=ids)
        return row

    def _alone(self, model: Any, ids: tuple[int, ...]) -> Alone:
        import torch

        if (id(model), ids) not in self._cache:
            prompt = self.prompts[self._row_of(ids)]
            inputs = dict(prompt.inputs)
            # Releases differ on purpose in whether they add BOS. It and the answer are text.
            added = len(ids) - len(_after_bos(ids)) - len(prompt.ids) + len(_after_bos(prompt.ids))
            for name in [name for name in inputs if name.endswith("token_type_ids")]:
                around = (added, len(ids) - len(prompt.ids) - added)
                inputs[name] = torch.nn.functional.pad(inputs[name], around)
            self._cache[id(model), ids] = passes.alone(model, ids, inputs)
        return self._cache[id(model), ids]

    def _trained(self, seen: Seen) -> _Trained:
        return _Trained(self._row_of(seen.ids), seen, self._alone(self.model, seen.ids))

    def _as_weighed(self, batch: Sequence[_Trained]) -> Any:
        """A batch's log-probabilities, each times the weight that the trainer's loss gave it."""
        import torch

        weights = torch.cat([_weights(one) for one in batch])
        if self.name in ("sft", "dpo"):
            outputs = [one.output.detach().requires_grad_() for one in batch]
            due = torch.cat(torch.autograd.grad(self._defined(batch, outputs), outputs))
            shares = weights / weights.norm(), due / due.norm()
            invariants.close("a batch's tokens are weighed as defined", *shares, UPDATE_NOISE)
        return (weights * torch.cat([one.output for one in batch])).sum()

    def _defined(self, trained: Sequence[_Trained], outputs: Sequence[Any]) -> Any:
        """The loss of SFT, DPO or Reward, given each row's log-probabilities or score."""
        import torch

        if self.name == "sft":
            return -torch.cat([of[one.learnt] for one, of in zip(trained, outputs)]).mean()
        pairs: dict[int, list[Any]] = {}
        for one, output in zip(trained, outputs):
            score = output
            if self.name == "dpo":
                fixed = self._alone(self._reference, one.seen.ids).log_probs.detach()
                score = _BETA * (output - fixed)[one.learnt].sum()
            pairs.setdefault(one.row, []).append(score)
        # Every release feeds a row's chosen answer before its rejected one.
        margins = torch.stack([chosen - rejected for chosen, rejected in pairs.values()])
        return -torch.nn.functional.logsigmoid(margins).mean()


def check_update(tiny: Tiny, trainer: Any, model: Any, loss: Any) -> None:
    """The trainer took the step of plain SGD on this loss of `model`, a copy of its own."""
    import torch

    loss.backward()
    weights = (weight for _, weight in sorted(model.named_parameters()))
    parts = [torch.zeros_like(one) if one.grad is None else one.grad for one in weights]
    step = -PLAIN_SGD["learning_rate"] * torch.cat([part.flatten() for part in parts])
    if trainer.args.gradient_accumulation_steps > 1:
        invariants.accumulated(tiny.update(trainer), step, UPDATE_NOISE)
    invariant = "the update is that of plain forward passes"
    invariants.close(invariant, tiny.update(trainer), step, UPDATE_NOISE)


def _weights(one: _Trained) -> Any:
    """The derivative of the trainer's loss by each of a row's log-probabilities."""
    import torch

    (along,) = torch.autograd.grad(one.plain.log_probs.sum(), one.plain.hidden, retain_graph=True)
    along, gradient = along[0, :-1], one.seen.gradient[:-1]
    weights = (gradient * along).sum(-1) / along.square().sum(-1)
    invariant = "it trains on the model's own log-probabilities"
    invariants.close(invariant, gradient, weights[:, None] * along, UPDATE_NOISE)
    return weights


def _after_bos(ids: tuple[int, ...]) -> tuple[int, ...]:
    return ids[1:] if ids[:1] == (_BOS,) else ids
