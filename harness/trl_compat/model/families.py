"""The kinds of model that a case can train. `kit/models.py` and `kit/vision.py` build them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

_ATTENTION = ("q_proj", "v_proj")


class FamilyInfo(NamedTuple):
    #: transformers' classes are this followed by `Config`, `Model`, `head` and
    #: `ForSequenceClassification`.
    stem: str
    #: The layers that LoRA adapts.
    lora_targets: tuple[str, ...]
    head: str = "ForCausalLM"
    #: How its config differs from the tiny Llama's.
    changes: Mapping[str, object] = {}
    #: It has a processor, and `kit/vision.py` builds it.
    sees_images: bool = False


def _vision(stem: str) -> FamilyInfo:
    return FamilyInfo(stem, _ATTENTION, "ForConditionalGeneration", sees_images=True)


#: By transformers' `model_type`.
FAMILIES = {
    "llama": FamilyInfo("Llama", _ATTENTION),
    # Tied embeddings.
    "qwen2": FamilyInfo("Qwen2", _ATTENTION, changes={"tie_word_embeddings": True}),
    # Learned positions, so that padding on the left moves a row unless positions are given.
    "gpt2": FamilyInfo(
        "GPT2",
        ("c_attn",),
        "LMHeadModel",
        {"n_inner": 32, "resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0},
    ),
    # A sliding window that is shorter than any row, and soft-capped logits.
    "gemma2": FamilyInfo(
        "Gemma2",
        _ATTENTION,
        changes={
            "head_dim": 8,
            "query_pre_attn_scalar": 8,
            "sliding_window": 4,
            "final_logit_softcapping": 2.0,
            "attn_logit_softcapping": None,  # Only some attention kernels apply it.
        },
    ),
    # Scaled logits.
    "cohere": FamilyInfo("Cohere", _ATTENTION, changes={"logit_scale": 0.5}),
    # A mixture of experts. A case that wants the auxiliary loss turns it on.
    "mixtral": FamilyInfo(
        "Mixtral", _ATTENTION, changes={"num_local_experts": 4, "router_aux_loss_coef": 0.0}
    ),
    # An encoder-decoder.
    "t5": FamilyInfo(
        "T5",
        ("q", "v"),
        "ForConditionalGeneration",
        {
            "d_kv": 8,
            "d_ff": 32,
            "num_decoder_layers": 1,
            "dropout_rate": 0.0,
            "decoder_start_token_id": 0,
        },
    ),
    # One tensor of a fixed size for each image.
    "llava": _vision("Llava"),
    # The patches of all images in one tensor, a grid for each image, and positions in three axes.
    "qwen2_vl": _vision("Qwen2VL"),
    # Token types, which let an image's tokens attend to each other in both directions.
    "gemma3": _vision("Gemma3"),
    # A number of tiles that depends on the image, and `image_sizes`.
    "llava_next": _vision("LlavaNext"),
    # Images padded to the same number in each row, and `pixel_attention_mask`. SmolVLM is alike.
    "idefics3": _vision("Idefics3"),
}
#: What a case trains unless it names another. A bug is known only in its repro's family.
DEFAULT = "llama"
