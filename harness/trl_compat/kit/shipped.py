"""The chat templates that the installed trl ships, each in a tokenizer that has its markers."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trl_compat.kit import samples, subwords
from trl_compat.kit.needs import Package, Versions

#: Groups of templates, by how their names start. `other` takes all that are left.
GROUPS = ("qwen3_5", "qwen3", "qwen2", "llama", "gemma", "deepseek", "glm", "gptoss", "other")
_MARKER = re.compile(
    r"<[|\uff5c][\w▁]+[|\uff5c]?>|<\w+\|>"  # Between bars, which may be of full width.
    r"|<(?:start|end)_of_\w+>|</s>|\[/?[A-Z_]{4,}\]"
)
_BOS, _EOS, _PAD = "<|bos|>", "<|eos|>", "<|pad|>"
_CHAT = [samples.turn("user", "cats are"), samples.turn("assistant", "good")]


def templates(group: str) -> dict[str, str]:
    """By name. Training templates and later revisions of a template are left out."""
    if importlib.util.find_spec("trl.chat_template_utils") is None:
        return {}
    found = {}
    for variable, text in sorted(vars(importlib.import_module("trl.chat_template_utils")).items()):
        name = variable.replace("_chat_template", "").replace("qwen35", "qwen3_5")
        if name != variable and isinstance(text, str) and not re.search(r"training|_v\d+$", name):
            found[name] = text
    return {name: text for name, text in found.items() if _group(name) == group}


def _group(name: str) -> str:
    return next((group for group in GROUPS if name.startswith(group)), "other")


@dataclass(frozen=True)
class Ships:
    group: str

    def unmet(self, trainer: str) -> str:
        return "" if templates(self.group) else f"this trl ships no {self.group} chat template"


@dataclass(frozen=True)
class Some:
    """`find` gives something to check, since a check of no template must not pass."""

    find: Callable[..., Sequence[Any]]
    arguments: tuple[str, ...]

    def unmet(self, trainer: str) -> str:
        lacks = f"this applies to no {self.arguments[0]} chat template of this trl"
        return "" if self.find(*self.arguments) else lacks


class Parses:
    """transformers can parse a reply: by a response template, or by a schema with jmespath."""

    def unmet(self, trainer: str) -> str:
        recent = Versions("transformers>=5.0.0.dev0", "parsing replies came with transformers 5")
        if lacks := recent.unmet(trainer):
            return lacks
        module = importlib.import_module("trl.chat_template_utils")
        by_template = getattr(module, "_SUPPORTS_RESPONSE_TEMPLATE", False)
        return "" if by_template else Package("jmespath").unmet(trainer)


def tokenizers(group: str) -> Iterator[tuple[str, Any]]:
    """Each template's name and tokenizer, but for those that want content in parts, for images."""
    from jinja2 import UndefinedError

    for name, template in templates(group).items():
        with contextlib.suppress(UndefinedError):
            built = tokenizer(template)
            if "good" in built.apply_chat_template(_CHAT, tokenize=False):
                yield name, built


def without_ending(text: str) -> str:
    """A conversation without the markers that end its last turn."""
    return re.sub(rf"(?:(?:{_MARKER.pattern})\s*)+\Z", "", text)


def tokenizer(template: str, words: Sequence[str] = ()) -> Any:
    """Its EOS is the marker that ends a conversation, as in a model that is tuned for chat."""
    markers = tuple(sorted(set(_MARKER.findall(template))))
    built = subwords.build(
        subwords.Style(True, _BOS, _EOS, _PAD, _EOS, markers), template, words=words
    )
    ending = _MARKER.findall(built.apply_chat_template(_CHAT, tokenize=False).rpartition("good")[2])
    if ending:
        built.eos_token = ending[0]
    return built


def reply(tokenizer: Any, history: list[Any], message: Any, **options: Any) -> tuple[str, str]:
    """The prompt for the assistant's next turn, and what a model would write for that turn.

    The second is empty where the rendered turn does not go on from the prompt.
    """
    render = tokenizer.apply_chat_template
    prompt = render(history, tokenize=False, add_generation_prompt=True, **options)
    whole = render([*history, message], tokenize=False, **options)
    return prompt, whole[len(prompt) :].rstrip() if whole.startswith(prompt) else ""
