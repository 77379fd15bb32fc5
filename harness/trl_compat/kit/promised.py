"""Which tokens a sample must become, and which of them must be trained on.

It is worked out from the characters of the rendered text, and uses nothing of trl. Where releases
differ on purpose, a text has several readings, and any of them passes.
"""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from trl_compat.kit import invariants, templates
from trl_compat.kit.samples import Sample
from trl_compat.kit.spy import Row
from trl_compat.model.trainers import ONLINE

Span = tuple[int, int]
_OPEN, _CLOSE = "\x01", "\x02"


class Reading(NamedTuple):
    ids: tuple[int, ...]
    #: The positions whose token must be trained on, and those whose token may be.
    must: frozenset[int]
    may: frozenset[int]

    def cut(self, part: slice) -> Reading:
        kept = range(len(self.ids))[part]
        must, may = (
            frozenset(new for new, old in enumerate(kept) if old in positions and new)
            for positions in (self.must, self.may)
        )
        return Reading(self.ids[part], must, may)


@dataclass(frozen=True)
class Text:
    text: str
    chat: bool
    #: Where its prompt ends.
    boundary: int
    #: The characters that must be trained on.
    learnt: tuple[Span, ...]
    #: More that may be, such as the assistant's role marker.
    either: tuple[Span, ...] = ()

    def whole(self) -> Text:
        return replace(self, learnt=((0, len(self.text)),))


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common start."""
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other))))


def render(tokenizer: Any, sample: Sample, messages: Any, **options: Any) -> str:
    tools = sample.get("tools")
    options = {"tools": json.loads(tools) if isinstance(tools, str) else tools, **options}
    options.update(sample.get("chat_template_kwargs", {}))
    return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))


def completion(tokenizer: Any, sample: Sample, side: str) -> Text:
    """A prompt and one of its answers, of which the answer is trained on."""
    prompt, answer = sample["prompt"], sample[side]
    if isinstance(prompt, str):
        end = len(prompt)
        # A pair shares its prompt, so a token that either answer changes may go to both answers.
        merges = any(sample[each][:1].isalpha() for each in ("chosen", "rejected"))
        either = ((prompt.rfind(" "), end),) if merges else ()
        return Text(prompt + answer, False, end, ((end, end + len(answer)),), either)
    text = render(tokenizer, sample, prompt + answer)
    before, end = (
        _shared(text, render(tokenizer, sample, prompt, add_generation_prompt=asked))
        for asked in (False, True)
    )
    return Text(text, True, end, ((end, len(text)),), ((before, end),))


def by_the_assistant(tokenizer: Any, sample: Sample, text: Text) -> Text:
    """Narrows what is trained on to what lies between the template's generation markers."""
    template = tokenizer.chat_template.replace(templates.START, _OPEN).replace(
        templates.END, _CLOSE
    )
    marked = render(tokenizer, sample, sample["prompt"] + sample["chosen"], chat_template=template)
    turns = [
        (found.start() - 2 * count, found.end() - 2 * count - 2)
        for count, found in enumerate(re.finditer(f"{_OPEN}.*?{_CLOSE}", marked, re.DOTALL))
    ]
    shared = ((max(a, c), min(b, d)) for a, b in text.learnt for c, d in turns)
    return replace(text, learnt=tuple((a, b) for a, b in shared if a < b), either=())


def readings(tokenizer: Any, text: Text, trainer: str) -> Iterator[Reading]:
    bos, eos = tokenizer.bos_token_id, tokenizer.eos_token_id
    starts: list[tuple[int, ...]] = [()] if text.chat or bos is None else [(bos,)]
    if starts != [()] and trainer in ("dpo", *ONLINE):
        starts.append(())
    # DPO tokenized the prompt and the answer apart until trl 0.29.
    cuts = [0, text.boundary] if trainer == "dpo" else [0]
    for start, cut in itertools.product(starts, cuts):
        ids, spans = _tokens(tokenizer, text.text, cut)
        # `chat-ends-once` alone objects to an EOS after a conversation's last turn.
        optional = text.chat or trainer in ("sft", "reward")
        ends: list[tuple[int, ...]] = [(eos,), ()] if optional else [(eos,)]
        for end in [()] if ids[-1] == eos else ends:
            must, may = (
                frozenset(
                    len(start) + at
                    for at, (left, right) in enumerate(spans)
                    if any(max(left, a) < min(right, b) for a, b in ranges)
                )
                for ranges in (text.learnt, text.learnt + text.either)
            )
            last = {len(start) + len(ids)} if end else set()
            # ORPO's paper puts its language-model loss on the whole chosen text.
            may = frozenset(range(len(start) + len(ids))) if trainer == "orpo" else may
            yield Reading((*start, *ids, *end), (must | last) - {0}, may | last)


def _tokens(tokenizer: Any, text: str, cut: int) -> tuple[list[int], list[Span]]:
    ids, spans = [], []
    for offset, part in ((0, text[:cut]), (cut, text[cut:])):
        encoded = tokenizer(part, add_special_tokens=False, return_offsets_mapping=True)
        ids += encoded["input_ids"]
        spans += [(offset + left, offset + right) for left, right in encoded["offset_mapping"]]
    return ids, spans


def check(
    tokenizer: Any,
    fed: Sequence[Row],
    promised: Sequence[Sequence[Reading]],
    *,
    scores: bool = False,
) -> None:
    """Each text was fed once, in one of its readings. One with nothing to learn may be left out."""
    found: Counter[int] = Counter()
    for row in fed:
        invariants.equal("no loss comes from padding", row.padding_reached, 0)
        fits = [(n, r) for n, each in enumerate(promised) for r in each if r.ids == row.ids]
        if not fits:
            _explain(tokenizer, row.ids, [reading.ids for each in promised for reading in each])
        number, reading = min(fits, key=lambda fit: found[fit[0]])
        found[number] += 1
        if scores:
            # transformers scores the last token that is not the pad token, which may be EOS.
            last = max(at for at, id in enumerate(row.ids) if id != tokenizer.pad_token_id)
            invariants.equal("the last token is scored", row.reached, (last,))
        else:
            _check_mask(tokenizer, row, reading)
    for number, each in enumerate(promised):
        allowed = (1,) if all(reading.must for reading in each) else (0, 1)
        times = f"{found[number]} times: {tokenizer.decode(each[0].ids)!r}"
        once = found[number] in allowed
        invariants.holds("each row is trained on once", once, expected="once", observed=times)


def _check_mask(tokenizer: Any, row: Row, reading: Reading) -> None:
    def shown(positions: Any) -> list[str]:
        return [f"{at}: {tokenizer.decode([row.ids[at]])}" for at in sorted(positions)]

    # The gradient at a position comes from the token after it.
    learnt = {position + 1 for position in row.reached}
    invariants.equal("no loss comes from padding", len(row.ids) in learnt, False)
    invariants.equal("the prompt is not trained on", shown(learnt - reading.may), [])
    missing = reading.must - learnt
    ends = {at for at in missing if row.ids[at] == tokenizer.eos_token_id}
    invariants.equal("the answer is trained on", shown(missing - ends), [])
    invariants.equal("EOS is trained on", shown(ends), [])


def _explain(tokenizer: Any, ids: Sequence[int], promised: Sequence[Sequence[int]]) -> None:
    """Fails, by the most exact invariant, for a row that is none of the promised ones."""
    bos, eos = tokenizer.bos_token_id, tokenizer.eos_token_id
    twice = list(ids[:2]) == [bos, bos]
    invariants.holds("a conversation starts with one BOS", not twice, expected=1, observed=2)
    if list(ids[-2:]) == [eos, eos]:
        ends_once(tokenizer, ids)
    same("the model is fed the tokens of the text", tokenizer, ids, promised)


def same(name: str, tokenizer: Any, ids: Sequence[int], allowed: Sequence[Sequence[int]]) -> None:
    """`ids` is one of `allowed`. If not, it shows where they part from the nearest."""
    nearest = max(allowed, key=lambda other: _shared(ids, other))
    start = max(_shared(ids, nearest) - 3, 0)
    expected, observed = (
        f"from token {start}: {tokenizer.convert_ids_to_tokens(list(each[start : start + 12]))}"
        for each in (nearest, ids)
    )
    invariants.holds(name, tuple(ids) in map(tuple, allowed), expected=expected, observed=observed)


def ends_once(tokenizer: Any, ids: Sequence[int]) -> None:
    words = [word for word in (tokenizer.decode([id]) for id in ids) if word.strip()]
    once = words[-1] == tokenizer.eos_token != words[-2]
    ending = " ".join(words[-4:])
    invariants.holds("a row ends in one EOS", once, expected="one final EOS", observed=ending)


def _starts(ids: tuple[int, ...], promised: Sequence[Sequence[Reading]]) -> list[int]:
    """Where each text begins, as far as `ids` are promised texts in a row."""
    starts = [0]
    while True:
        rest = ids[starts[-1] :]
        fitting = (r.ids for each in promised for r in each if rest[: len(r.ids)] == r.ids)
        length = max(map(len, fitting), default=len(rest))
        if length == len(rest):
            return starts
        starts.append(starts[-1] + length)


def unpacked(
    tokenizer: Any, fed: Sequence[Row], promised: Sequence[Sequence[Reading]] = ()
) -> list[Row]:
    """Rows split wherever the position ids restart, without the padding that no mask hid.

    A row without position ids is split into the `promised` texts.
    """
    pieces = []
    for row in fed:
        length = len(row.ids)
        while row.ids[length - 1] == tokenizer.pad_token_id:
            length -= 1
        padding = row.padding_reached + sum(at >= length - 1 for at in row.reached)
        starts = [0, *(at for at, place in enumerate(row.positions[:length]) if at and not place)]
        starts = starts if row.positions else _starts(row.ids[:length], promised)
        for start, end in zip(starts, [*starts[1:], length]):
            reached = tuple(at - start for at in row.reached if start <= at < end)
            parts: dict[str, Any] = {
                "ids": row.ids[start:end],
                "positions": row.positions[start:end],
            }
            pieces.append(replace(row, reached=reached, padding_reached=padding, **parts))
    return pieces
