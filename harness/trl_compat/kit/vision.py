"""Tiny vision-language models and their processors. None of them needs torchvision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from trl_compat.kit import data, models
from trl_compat.kit.models import IMAGE
from trl_compat.model.families import FAMILIES

_START, _END, _PATCH, _VIDEO = (
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
)
_IDEFICS = ("<fake_token_around_image>", "<end_of_utterance>", "<global-img>")
_GEMMA = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": IMAGE}
_MARKERS = (_START, _END, _PATCH, _VIDEO, *_IDEFICS, _GEMMA["boi"], _GEMMA["eoi"])
TOKENS = (*models.TOKENS, *_MARKERS)
#: The ids that stand for images or frame them. A trained model never samples one.
IMAGE_IDS = [TOKENS.index(token) for token in (IMAGE, *_MARKERS)]

_TEMPLATE = (
    "{% for message in messages %}"
    "{{ ' ' + message['role'] }}"
    "{% if message['content'] is string %}{{ ' ' + message['content'] }}"
    "{% else %}{% for part in message['content'] %}"
    "{% if part['type'] == 'image' %}{{ ' PLACEHOLDER' }}"
    "{% else %}{{ ' ' + part['text'] }}{% endif %}"
    "{% endfor %}{% endif %}"
    "{% if message['role'] == 'assistant' %}{{ '</s>' }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ ' assistant ' }}{% endif %}"
)
#: An encoder for images of 16 px, which it cuts into four patches.
_ENCODER = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 8,
}
_SQUARE = {"height": 16, "width": 16}
_CROPPED = {"size": {"shortest_edge": 16}, "crop_size": _SQUARE}
_TILINGS = [[16, 16], [16, 32], [32, 16]]
_PATCHES = {
    "patch_size": 8,
    "vision_feature_select_strategy": "default",
    "num_additional_image_tokens": 1,
}


class _Kind(NamedTuple):
    #: What stands for an image in a text that the processor has yet to see.
    placeholder: str
    #: The stem of the image processor's class, and its arguments.
    images: str
    of_images: dict[str, Any]
    of_processor: dict[str, Any]
    #: The arguments of a text model's config, to those of the whole model's.
    config: Callable[[dict[str, Any]], dict[str, Any]]
    #: Whether the tokenizer adds BOS, and whether the template writes one, as in the real models.
    adds_bos: bool = True
    writes_bos: bool = False


def _llava(text: dict[str, Any]) -> dict[str, Any]:
    return {
        "text_config": {**text, "model_type": "llama"},
        "vision_config": {**_ENCODER, "model_type": "clip_vision_model"},
        "image_token_index": TOKENS.index(IMAGE),
        "image_seq_length": 4,
    }


def _llava_next(text: dict[str, Any]) -> dict[str, Any]:
    return {**_llava(text), "image_grid_pinpoints": _TILINGS}


def _qwen2_vl(text: dict[str, Any]) -> dict[str, Any]:
    encoder = {"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2, "patch_size": 4}
    return {
        **text,
        "vision_config": {**encoder, "mlp_ratio": 2},
        # With a small base, every axis turns enough to matter in a short row.
        "rope_theta": 10.0,
        "rope_scaling": {"type": "mrope", "mrope_section": [2, 1, 1]},
        "image_token_id": TOKENS.index(_PATCH),
        "video_token_id": TOKENS.index(_VIDEO),
        "vision_start_token_id": TOKENS.index(_START),
        "vision_end_token_id": TOKENS.index(_END),
    }


def _gemma3(text: dict[str, Any]) -> dict[str, Any]:
    # With one layer, what an image's tokens attend to would not reach the text.
    text = {**text, "num_hidden_layers": 2, "head_dim": 8, "query_pre_attn_scalar": 8}
    return {
        "text_config": text,
        "vision_config": {**_ENCODER, "num_hidden_layers": 1, "vision_use_head": False},
        "mm_tokens_per_image": 4,
        **{f"{role}_token_index": TOKENS.index(token) for role, token in _GEMMA.items()},
    }


def _idefics3(text: dict[str, Any]) -> dict[str, Any]:
    return {
        "text_config": {**text, "model_type": "llama"},
        "vision_config": {**_ENCODER, "num_hidden_layers": 1},
        "image_token_id": TOKENS.index(IMAGE),
        "scale_factor": 1,
        "pad_token_id": text["pad_token_id"],
    }


_KINDS = {
    "llava": _Kind(IMAGE, "CLIP", _CROPPED, _PATCHES, _llava),
    "llava_next": _Kind(
        IMAGE, "LlavaNext", {**_CROPPED, "image_grid_pinpoints": _TILINGS}, _PATCHES, _llava_next
    ),
    "qwen2_vl": _Kind(
        _START + _PATCH + _END,
        "Qwen2VL",
        {"patch_size": 4, "min_pixels": 64, "max_pixels": 1024},
        {},
        _qwen2_vl,
        adds_bos=False,
    ),
    "gemma3": _Kind(
        _GEMMA["boi"],
        "Gemma3",
        {"size": _SQUARE},
        {"image_seq_length": 4},
        _gemma3,
        writes_bos=True,
    ),
    "idefics3": _Kind(
        IMAGE,
        "Idefics3",
        {
            "size": {"longest_edge": 16},
            "max_image_size": {"longest_edge": 16},
            "do_image_splitting": False,
        },
        {"image_seq_len": 4},
        _idefics3,
        adds_bos=False,
    ),
}


def placeholder(family: str) -> str:
    return _KINDS[family].placeholder


def model(tokenizer: Any, seed: int, family: str) -> Any:
    """`tokenizer` may be a processor."""
    text = models.sizes(getattr(tokenizer, "tokenizer", tokenizer)) | {"vocab_size": len(TOKENS)}
    config = models.family_class(family, "Config")(
        **_KINDS[family].config(text), attn_implementation="eager"
    )
    return models.filled(models.family_class(family, FAMILIES[family].head)(config), seed)


def processor(family: str, padding_side: str = "right") -> Any:
    import transformers

    kind, whole = _KINDS[family], models.family_class(family, "Processor")
    # From transformers 5 the plain name needs torchvision, and the one built on PIL has a suffix.
    name = f"{kind.images}ImageProcessor"
    images = getattr(transformers, f"{name}Pil", None) or getattr(transformers, name)
    # Before transformers 5, some processors accept only their own model's class of tokenizer.
    accepted = getattr(whole, "tokenizer_class", None)
    tokenizer = models.tokenizer(
        bos=kind.adds_bos,
        padding_side=padding_side,
        words=(*data.WORDS, *_MARKERS),
        kind=accepted[-1] if isinstance(accepted, tuple) else "PreTrainedTokenizerFast",
    )
    tokenizer.add_tokens(list(_MARKERS), special_tokens=True)
    if family == "gemma3":
        for role, token in _GEMMA.items():
            setattr(tokenizer, f"{role}_token", token)
            setattr(tokenizer, f"{role}_token_id", TOKENS.index(token))
    template = models.BOS * kind.writes_bos + _TEMPLATE.replace("PLACEHOLDER", kind.placeholder)
    tokenizer.chat_template = template
    whole = _without_video(whole) if family == "qwen2_vl" else whole
    return whole(images(**kind.of_images), tokenizer, chat_template=template, **kind.of_processor)


def _without_video(whole: Any) -> Any:
    """The same processor less its part for videos, which cannot be built without torchvision."""
    parts = ["image_processor", "tokenizer"]
    own = {"attributes": parts, "get_attributes": classmethod(lambda _: parts)}
    return type(whole.__name__, (whole,), own)
