"""Tokenizers with real merges, built in memory and the same on every stack.

The merges come from a list of words and not from training, whose ties differ between releases.
"""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from trl_compat.kit import data, templates


class Style(NamedTuple):
    #: Byte-level BPE. Otherwise it is in SentencePiece's style, with bytes as a fallback.
    byte_level: bool
    bos: str | None
    eos: str
    pad: str
    end_of_turn: str
    #: Its other special tokens.
    markers: tuple[str, ...] = ()


_CHATML = Style(True, None, "<|im_end|>", "<|endoftext|>", "<|im_end|>", ("<|im_start|>",))
_HEADERS = ("<|start_header_id|>", "<|end_header_id|>")
#: By the name of the chat template.
STYLES = {
    "chatml": _CHATML,
    "reasoning": _CHATML,
    "header": Style(
        True, "<|begin_of_text|>", "<|end_of_text|>", "<|pad|>", "<|eot_id|>", _HEADERS
    ),
    "inst": Style(False, "<s>", "</s>", "<pad>", "</s>"),
}
#: Added tokens that are not special, so decoding keeps them.
_TAGS = ("<think>", "</think>", "<tool_call>", "</tool_call>")
_WORDS = (
    *data.WORDS,
    *("cat", "system", "tool", "tools", "function", "name", "arguments", "type", "description"),
    *("parameters", "properties", "required", "string", "integer", "object", "response"),
    *("count", "animal", "legs", "have", '{"', '":', '",', '"}', "}}", '"'),
)


def tokenizer(style: str = "chatml", *, pad: str = "own", marked: bool = False) -> Any:
    """`pad` is `own`, `eos` or `none`."""
    return build(STYLES[style], templates.template(style, marked=marked), pad=pad)


def build(style: Style, template: str, *, pad: str = "own", words: Sequence[str] = ()) -> Any:
    """`words` get merges besides the usual ones."""
    import tokenizers
    import transformers

    core = (_byte_level if style.byte_level else _sentence_pieces)([*_WORDS, *words])
    special = (style.pad, style.bos, style.eos, style.end_of_turn, *style.markers)
    core.add_special_tokens([token for token in dict.fromkeys(special) if token])
    core.add_tokens([tokenizers.AddedToken(tag, normalized=False) for tag in _TAGS])
    if style.bos:
        core.post_processor = tokenizers.processors.TemplateProcessing(
            single=[style.bos, "$A"], special_tokens=[(style.bos, core.token_to_id(style.bos))]
        )
    named = {
        "bos_token": style.bos,
        "eos_token": style.eos,
        "pad_token": {"own": style.pad, "eos": style.eos, "none": None}[pad],
    }
    built = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        model_max_length=4096,
        model_input_names=["input_ids", "attention_mask"],
        clean_up_tokenization_spaces=False,
        **{name: token for name, token in named.items() if token},
    )
    built.chat_template = template
    return built


def _byte_level(words: Sequence[str]) -> Any:
    from tokenizers import Tokenizer, decoders, pre_tokenizers

    core = Tokenizer(_merging(words, sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġ"))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return core


def _sentence_pieces(words: Sequence[str]) -> Any:
    """Like Llama 2's, it puts a space before each text, so two texts differ from them joined."""
    from tokenizers import Tokenizer, decoders, normalizers

    alphabet = [
        *(f"<0x{byte:02X}>" for byte in range(256)),
        "▁",
        *string.ascii_letters,
        *string.punctuation,
    ]
    core = Tokenizer(_merging(words, alphabet, "▁", byte_fallback=True))
    core.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    core.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return core


def _merging(words: Sequence[str], alphabet: Sequence[str], space: str, **options: Any) -> Any:
    """A BPE model that builds each word from the left, and first of all a word after a space."""
    import tokenizers

    words = [*(space + word for word in words), *words]
    steps = ((word[:end], word[end]) for word in words for end in range(1, len(word)))
    merges = list(dict.fromkeys(steps))
    tokens = dict.fromkeys([*alphabet, *(left + right for left, right in merges)])
    return tokenizers.models.BPE({token: id for id, token in enumerate(tokens)}, merges, **options)
