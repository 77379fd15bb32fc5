"""Datasets with images, in each documented form, and what a processor makes of their rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from trl_compat.kit import data, vision
from trl_compat.kit.needs import Versions
from trl_compat.kit.passes import Prompt
from trl_compat.kit.plain_step import Step, by_place
from trl_compat.kit.tiny import Tiny
from trl_compat.kit.trainers import ALL_ONLINE

Turn = dict[str, Any]
_OLD_DPO = Versions("trl<0.29", "DPO was rewritten")
_SIZES = ((8, 16), (16, 16), (24, 8), (16, 24), (8, 8))


@dataclass(frozen=True)
class Form:
    """Four rows. No two share a prompt or an image, and their images differ in size."""

    #: `image`, `images`, or nothing for a dataset without images.
    column: str = "images"
    #: How many images each row has.
    counts: tuple[int, ...] = (1, 1, 1, 1)
    #: A message's content is a list of `parts` or a `string`. With `plain` there are no messages.
    content: str = "parts"
    #: A system message comes first, and a row's last image is in a second turn of the user.
    turns: bool = False
    #: For SFT: a prompt and a completion, in place of one conversation.
    completion: bool = False

    def dataset(self, trainer: str, family: str) -> Any:
        import datasets

        rows = [self._text(row, trainer, family) for row in range(len(self.counts))]
        if not self.column:
            return data.dataset(rows)
        one = self.column == "image"
        feature = datasets.Image() if one else datasets.Sequence(datasets.Image())
        features = datasets.Features({**data.dataset(rows).features, self.column: feature})
        for number, row in enumerate(rows):
            row[self.column] = self.images(number)[0] if one else self.images(number)
        return datasets.Dataset.from_list(rows, features=features)

    def images(self, row: int) -> list[Any]:
        import numpy as np
        from PIL import Image

        random = np.random.RandomState(row)
        sizes = (_SIZES[(row + 2 * n) % len(_SIZES)] for n in range(self.counts[row]))
        return [Image.fromarray(random.randint(0, 256, (*size, 3), "uint8")) for size in sizes]

    def prompts(self, processor: Any, family: str) -> list[Prompt]:
        """What the processor gives for each row's prompt alone, with no trainer involved."""
        found = []
        for row, count in enumerate(self.counts):
            text = self._plain(row, family)
            if self.content != "plain":
                turns = self._turns(row)
                text = processor.apply_chat_template(turns, add_generation_prompt=True)
            images = {"images": self.images(row)} if count else {}
            given = processor(text=[text], **images, add_special_tokens=False, return_tensors="pt")
            others = {k: v for k, v in given.items() if k not in ("input_ids", "attention_mask")}
            found.append(Prompt(tuple(given["input_ids"][0].tolist()), others, bool(count)))
        return found

    def _plain(self, row: int, family: str) -> str:
        return f"{vision.placeholder(family)} " * self.counts[row] + data.prompt(row)

    def _turns(self, row: int) -> list[Turn]:
        count = self.counts[row]
        if not self.turns:
            return [_turn("user", data.prompt(row), count)]
        return [
            _turn("system", "truly"),
            _turn("user", "so", count - 1),
            _turn("assistant", "quite"),
            _turn("user", data.prompt(row), 1),
        ]

    def _written(self, turns: list[Turn]) -> list[Turn]:
        if self.content == "parts":
            return turns
        return [{**turn, "content": turn["content"][-1]["text"]} for turn in turns]

    def _text(self, row: int, trainer: str, family: str) -> dict[str, Any]:
        plain = self.content == "plain"
        prompt: Any = self._plain(row, family) if plain else self._written(self._turns(row))

        def answer(verdict: str) -> Any:
            text = data.answer(row, verdict)
            return text if plain else self._written([_turn("assistant", text.strip())])

        if trainer in ALL_ONLINE:
            return {"prompt": prompt}
        if trainer == "dpo":
            return {"prompt": prompt, "chosen": answer("good"), "rejected": answer("bad")}
        if trainer == "kto":
            verdict = ("good", "bad")[row % 2]
            return {"prompt": prompt, "completion": answer(verdict), "label": verdict == "good"}
        if self.completion:
            return {"prompt": prompt, "completion": answer("good")}
        return {"text" if plain else "messages": prompt + answer("good")}


def step_on(tiny: Tiny, form: Form, batches: int = 1, **options: Any) -> Step:
    """The case's trainer and vision-language model, set for one step on rows of this form."""
    name, family = tiny.case.trainer, tiny.case.family
    chosen = {"train_dataset": form.dataset(name, family)}
    chosen["tokenizer"] = vision.processor(family, "left" if name in ALL_ONLINE else "right")
    if name in ALL_ONLINE:
        chosen["generation_kwargs"] = {"suppress_tokens": vision.IMAGE_IDS}
        chosen["reward_model"] = by_place
    if name == "dpo" and not _OLD_DPO.unmet(name):
        chosen["remove_unused_columns"] = (
            False  # Or it drops the pixels, which would hide all else.
        )
    return Step(tiny, form.prompts(vision.processor(family), family), batches, **chosen | options)


def _turn(role: str, text: str, images: int = 0) -> Turn:
    # Arrow gives each part every key, so that is how a dataset's rows arrive.
    parts = [{"type": "image", "text": None} for _ in range(images)]
    return {"role": role, "content": [*parts, {"type": "text", "text": text}]}
