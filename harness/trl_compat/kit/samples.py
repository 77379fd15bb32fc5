"""Prompts with a chosen and a rejected answer, and each dataset type that can be made of them."""

from __future__ import annotations

import importlib
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from trl_compat.kit import data

Sample = dict[str, Any]
_SFT = "trl.trainer.sft_trainer"
SIDES = ("chosen", "rejected")
#: The dataset type that a trainer is given unless a case asks for another.
TYPES = {
    "sft": "text",
    "dpo": "preference",
    "kto": "unpaired",
    "orpo": "preference",
    "cpo": "preference",
    "reward": "implicit",
    "online-dpo": "prompt",
    "rloo": "prompt",
    "grpo": "prompt",
}


def turn(role: str, content: str, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


def call(name: str, **arguments: Any) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name: str, *parameters: str) -> dict[str, Any]:
    properties = {each: {"type": "string", "description": "A word."} for each in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    function = {"name": name, "description": "A tool.", "parameters": schema}
    return {"type": "function", "function": function}


def plain(count: int = 4) -> list[Sample]:
    """Prompts and answers share no word, and two answers differ from their first letter."""
    return [
        {
            "prompt": data.prompt(row),
            "chosen": " good" + _fillers(row, row),
            "rejected": " bad" + _fillers(row + 1, (row + 2) % count),
        }
        for row in range(count)
    ]


def _fillers(first: int, count: int) -> str:
    return "".join(f" {data.FILLERS[(first + step) % 6]}" for step in range(count))


def chats(count: int = 4) -> list[Sample]:
    """Conversations of one exchange, with a system turn, with a history, and beyond ASCII."""
    history = [turn("user", "the bees are"), turn("assistant", "so so")]
    before = [[], [turn("system", "the owls")], history, []]
    return [
        {
            "prompt": [*before[row % 4], turn("user", "é🐈 " * (row == 3) + sample["prompt"])],
            **{
                side: [turn("assistant", sample[side].strip() + " ü" * (row == 3))]
                for side in SIDES
            },
        }
        for row, sample in enumerate(plain(count))
    ]


def _merging() -> list[Sample]:
    """The end of each prompt and the start of its answers make one token."""
    return [
        {"prompt": sample["prompt"] + " ", **{side: sample[side].strip() for side in SIDES}}
        for sample in plain()
    ]


def _merging_once() -> list[Sample]:
    """Only one of the two answers merges with its prompt."""
    return [
        {**sample, "prompt": sample["prompt"] + " cat", side: "s" + sample[side]}
        for sample, side in zip(plain(), SIDES * 2)
    ]


def _reasoned() -> list[Sample]:
    """All but the first two answers have reasoning."""
    samples = chats()
    for row, sample in enumerate(samples):
        for side in SIDES:
            for message in (*sample["prompt"], *sample[side]):
                reasons = message["role"] == "assistant" and row > 1
                message["reasoning_content"] = "quite so" if reasons else ""
    return samples


def _with_tools(*, mixed: bool = False, encoded: bool = False) -> list[Sample]:
    """Each prompt ends in a tool's result. If `mixed`, rows have tools with other parameters."""
    samples = chats()
    for row, sample in enumerate(samples):
        name, parameter = ("feed", "food") if mixed and row % 2 else ("count", "animal")
        calling = turn("assistant", "", tool_calls=[call(name, **{parameter: "fish"})])
        sample["prompt"] += [calling, turn("tool", "mice")]
        tools = [tool(name, parameter)]
        sample["tools"] = json.dumps(tools) if encoded else tools
    return samples


def _with_tool_answers() -> list[Sample]:
    """Each answer is a tool call, its result and a last turn."""
    calling = turn("assistant", "", tool_calls=[call("count", animal="fish")])
    return [
        {**sample, **{side: [calling, turn("tool", "mice"), *sample[side]] for side in SIDES}}
        for sample in chats()
    ]


def _without_content() -> list[Sample]:
    """As above, but a turn that calls a tool has no `content`, as chat APIs write it."""
    samples = _with_tool_answers()
    for sample in samples:
        for side in SIDES:
            calling, *rest = sample[side]
            sample[side] = [{key: calling[key] for key in ("role", "tool_calls")}, *rest]
    return samples


def _with_arguments() -> list[Sample]:
    tones = ("good", "bad") * 2
    return [{**s, "chat_template_kwargs": {"tone": tone}} for s, tone in zip(chats(), tones)]


def _short() -> list[Sample]:
    """Answers that are empty or one token long, and a prompt of one token."""
    first, second, third, fourth = plain()
    return [
        {**first, "rejected": ""},
        {**second, "chosen": "", "rejected": " bad"},
        {**third, "chosen": " good"},
        {**fourth, "prompt": "the"},
    ]


def _short_chats() -> list[Sample]:
    first, second, *others = chats()
    empty = [turn("assistant", "")]
    return [{**first, "rejected": empty}, {**second, "chosen": empty}, *others]


def _growing() -> list[Sample]:
    """Rows of each length from 6 to 13 words, and then one whose prompt alone has 20."""
    samples = [
        {
            "prompt": data.prompt(3 * row),
            "chosen": " good" + _fillers(row, row + 1),
            "rejected": " bad" + _fillers(row + 1, row + 1),
        }
        for row in range(8)
    ]
    return [*samples, {**samples[0], "prompt": "owls and " * 9 + "bees are"}]


KINDS: dict[str, Callable[[], list[Sample]]] = {
    "plain": plain,
    "chat": chats,
    "merging": _merging,
    "merging-once": _merging_once,
    "reasoned": _reasoned,
    "tools": _with_tools,
    "mixed-tools": lambda: _with_tools(mixed=True),
    "encoded-tools": lambda: _with_tools(encoded=True),
    "tool-answers": _with_tool_answers,
    "calls-without-content": _without_content,
    "arguments": _with_arguments,
    "short": _short,
    "short-chat": _short_chats,
    "growing": _growing,
    "one": lambda: plain()[1:2],
}


def made(kind: str) -> list[Sample]:
    return KINDS[kind]()


def rows(samples: Sequence[Sample], dataset_type: str) -> list[dict[str, Any]]:
    """The samples as one of trl's dataset types. Further columns are kept."""
    return [
        {**row, **{key: sample[key] for key in sample if key not in ("prompt", *SIDES)}}
        for sample in samples
        for row in _rows(sample["prompt"], sample["chosen"], sample["rejected"])[dataset_type]
    ]


def _rows(prompt: Any, chosen: Any, rejected: Any) -> dict[str, list[dict[str, Any]]]:
    return {
        "text": [{"text" if isinstance(prompt, str) else "messages": prompt + chosen}],
        "completion": [{"prompt": prompt, "completion": chosen}],
        "preference": [{"prompt": prompt, "chosen": chosen, "rejected": rejected}],
        "implicit": [{"chosen": prompt + chosen, "rejected": prompt + rejected}],
        "unpaired": [
            {"prompt": prompt, "completion": chosen, "label": True},
            {"prompt": prompt, "completion": rejected, "label": False},
        ],
        "prompt": [{"prompt": prompt}],
    }


def dataset(of: Sequence[dict[str, Any]], *, as_json: bool = False) -> Any:
    """Messages with differing keys are stored as JSON if asked, or if this trl needs them so.

    Otherwise Arrow gives each the keys of all, and earlier releases take the added Nones out.
    """
    import datasets

    build = datasets.Dataset.from_list
    if not as_json and "on_mixed_types" in inspect.signature(build).parameters:
        as_json = not hasattr(importlib.import_module(_SFT), "remove_none_values")
    return build(list(of), **({"on_mixed_types": "use_json"} if as_json else {}))
