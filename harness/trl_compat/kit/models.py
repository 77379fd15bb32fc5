"""Tiny models and tokenizers, built in memory with the same weights on every stack."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Iterator
from typing import Any

from trl_compat.kit import data
from trl_compat.model.families import DEFAULT, FAMILIES

PAD, BOS, EOS, UNKNOWN, IMAGE = "<pad>", "<s>", "</s>", "<unk>", "<image>"
TOKENS = (PAD, BOS, EOS, UNKNOWN, IMAGE, *data.WORDS)
#: The weights of one expert that each fused tensor holds.
_FUSED_EXPERTS = {"gate_up_proj": ("w1", "w3"), "down_proj": ("w2",)}

_CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ ' ' + message['role'] + ' ' + message['content'] }}"
    "{% if message['role'] == 'assistant' %}{{ eos_token }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ ' assistant ' }}{% endif %}"
)


def tokenizer(
    *,
    bos: bool = True,
    pad_is_eos: bool = False,
    padding_side: str = "right",
    words: tuple[str, ...] = data.WORDS,
    kind: str = "PreTrainedTokenizerFast",
) -> Any:
    """Like Llama's, it adds BOS and no EOS, and its chat template writes a BOS too."""
    import tokenizers
    import transformers

    vocabulary = {token: id for id, token in enumerate((*TOKENS[:5], *words))}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token=UNKNOWN))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.add_special_tokens([IMAGE])
    if bos:
        core.post_processor = tokenizers.processors.TemplateProcessing(
            single=f"{BOS} $A", special_tokens=[(BOS, vocabulary[BOS])]
        )
    built = getattr(transformers, kind)(
        tokenizer_object=core,
        eos_token=EOS,
        unk_token=UNKNOWN,
        pad_token=EOS if pad_is_eos else PAD,
        padding_side=padding_side,
        model_max_length=1024,
        model_input_names=["input_ids", "attention_mask"],
        clean_up_tokenization_spaces=False,
        **({"bos_token": BOS} if bos else {}),
    )
    built.chat_template = ("{{ bos_token }}" if bos else "") + _CHAT_TEMPLATE
    return built


def llama_config(tokenizer: Any, **changes: Any) -> Any:
    return _config("llama", tokenizer, **changes)


def family_class(family: str, suffix: str) -> Any:
    import transformers

    return getattr(transformers, FAMILIES[family].stem + suffix)


def sizes(tokenizer: Any) -> dict[str, Any]:
    """What the configs of all the tiny text models share."""
    return {
        "vocab_size": max(len(TOKENS), len(tokenizer)),
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "pad_token_id": tokenizer.pad_token_id,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
    }


def _config(family: str, tokenizer: Any, **changes: Any) -> Any:
    kind = family_class(family, "Config")
    # GPT-2 and T5 have names of their own for the sizes.
    named = {kind.attribute_map.get(name, name): size for name, size in sizes(tokenizer).items()}
    # On CPU under bf16, older releases' fused attention gives NaN for left padding.
    return kind(**{**named, "attn_implementation": "eager", **FAMILIES[family].changes, **changes})


def language_model(tokenizer: Any, seed: int = 0, family: str = DEFAULT) -> Any:
    return filled(family_class(family, FAMILIES[family].head)(_config(family, tokenizer)), seed)


def scorer(tokenizer: Any, seed: int = 1, family: str = DEFAULT) -> Any:
    """A model with one output a sequence, for rewards and values."""
    config = _config(family, tokenizer, num_labels=1)
    return filled(family_class(family, "ForSequenceClassification")(config), seed)


def token_labeller(tokenizer: Any, family: str = DEFAULT) -> Any:
    """A model with two outputs a token, for process rewards."""
    config = _config(family, tokenizer, num_labels=2, classifier_dropout=0.0)
    return filled(family_class(family, "ForTokenClassification")(config), 0)


def scorer_of(word: str, tokenizer: Any) -> Any:
    import torch

    model = scorer(tokenizer)
    layer = model.model.layers[0]
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_(1.0 if "norm" in name else 0.0)
        # Channel 0 is the same for every token, and channel 1 marks the word. Attention with no
        # queries takes the mean, which goes to channel 2, and that is the score.
        model.model.embed_tokens.weight[:, 0] = 1.0
        model.model.embed_tokens.weight[TOKENS.index(word), 1] = 1.0
        layer.self_attn.v_proj.weight[1, 1] = 1.0
        layer.self_attn.o_proj.weight[2, 1] = 1.0
        model.score.weight[0, 2] = 1.0
    return model


def with_fixed_adapters(model: Any) -> Any:
    """LoRA's random half, filled like any other weight. The other half is zero."""
    return filled(model, 0, only="lora_A")


def llava_processor() -> Any:
    """Its images are 336 px, as LLaVA's are: smaller ones are copied on a single thread."""
    import transformers

    # From transformers 5 the plain name needs torchvision, and the one built on PIL has a suffix.
    kind = getattr(transformers, "CLIPImageProcessorPil", None) or transformers.CLIPImageProcessor
    images = kind(size={"shortest_edge": 336}, crop_size={"height": 336, "width": 336})
    patches = {
        "patch_size": 168,
        "vision_feature_select_strategy": "default",
        "num_additional_image_tokens": 1,
    }
    taken = inspect.signature(transformers.LlavaProcessor.__init__).parameters
    # The first releases of the processor accept only Llama's own class of tokenizer.
    llama_only = "LlamaTokenizerFast" in getattr(transformers.LlavaProcessor, "tokenizer_class", ())
    text = tokenizer(kind="LlamaTokenizerFast") if llama_only else tokenizer()
    return transformers.LlavaProcessor(
        images, text, **{name: patches[name] for name in patches if name in taken}
    )


def llava(tokenizer: Any) -> Any:
    import transformers

    vision = transformers.CLIPVisionConfig(
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=336,
        patch_size=168,
    )
    config = transformers.LlavaConfig(
        vision_config=vision.to_dict(),
        text_config=llama_config(tokenizer).to_dict(),
        image_token_index=TOKENS.index(IMAGE),
        image_seq_length=4,
        pad_token_id=tokenizer.pad_token_id,
    )
    return filled(transformers.LlavaForConditionalGeneration(config), 0)


def filled(model: Any, seed: int, only: str = "") -> Any:
    """Weights from numpy's frozen generator: torch's, and each release's own scheme, may change."""
    import numpy as np
    import torch

    with torch.no_grad():
        for name, weight in _by_lasting_name(model):
            if only not in name:
                continue
            # Some trainers keep a copy of the adapter, named `ref`, as their reference.
            key = f"{seed}:{name.replace('.ref.', '.default.')}"
            random = np.random.RandomState(zlib.crc32(key.encode()))
            mean = 1.0 if ("norm" in name or ".ln_" in name) and name.endswith("weight") else 0.0
            weight.copy_(torch.from_numpy(random.normal(mean, 0.2, tuple(weight.shape))))
    return model


def _by_lasting_name(model: Any) -> Iterator[tuple[str, Any]]:
    """Each weight, under a name that is the same in every release of transformers.

    Releases nest the parts of a vision-language model differently, and transformers 5 keeps the
    weights of all experts in two tensors.
    """
    nesting = ("model", "language_model", "vision_model")
    for name, weight in model.named_parameters():
        name = name.replace("block_sparse_moe", "mlp")
        if hasattr(model.config, "vision_config"):
            name = ".".join(part for part in name.split(".") if part not in nesting)
        experts, _, last = name.rpartition(".")
        if last in _FUSED_EXPERTS:
            for number, expert in enumerate(weight):
                parts = _FUSED_EXPERTS[last]
                for part, rows in zip(parts, expert.chunk(len(parts))):
                    yield f"{experts}.{number}.{part}.weight", rows
        else:
            yield name, weight
