"""Keeps a job's bitsandbytes config, so that the small model is really quantised as it loads."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any

from trl_compat.rehearsal import features, session

_FLAGS = {"load_in_4bit": 4, "load_in_8bit": 8}
_CONFIG = "quantization_config"


def fit(options: dict[str, Any], stored: Any = None) -> None:
    """Changes the options of `from_pretrained`. `stored` is a quantised checkpoint's config."""
    import transformers

    config = stored or options.get(_CONFIG)
    values = config if isinstance(config, dict) else config.to_dict() if config else options
    bits = next((bits for flag, bits in _FLAGS.items() if values.get(flag)), 0)
    if bits and features.granted(session.QUANTISATION):
        features.note_use(session.QUANTISATION, bits=bits)
        if isinstance(config, dict):
            config = transformers.BitsAndBytesConfig.from_dict(config)
        if config:
            options[_CONFIG] = config = copy.deepcopy(config)
        _store_in_float32(vars(config) if config else options)
        return
    method = values.get("quant_method")
    if not bits and method and method != "bitsandbytes":
        name = getattr(method, "value", method)
        session.not_tested(f"Quantisation by {name}. The model was not quantised.")
    for name in [n for n in options if n.startswith(("bnb_4bit_", "llm_int8_", _CONFIG, *_FLAGS))]:
        del options[name]


def _store_in_float32(values: dict[str, Any]) -> None:
    """FSDP needs packed weights to be stored in the dtype of the others."""
    import torch

    if str(values.get("bnb_4bit_quant_storage")).endswith("float16"):
        values["bnb_4bit_quant_storage"] = torch.float32
        session.not_tested("bnb_4bit_quant_storage in half precision. It was float32.")


def compute_in_float32(model: Any) -> None:
    import torch

    for layer in model.modules():
        if type(layer).__name__ == "Linear4bit":
            if layer.compute_dtype not in (None, torch.float32):
                session.not_tested("bnb_4bit_compute_dtype in half precision. It was float32.")
            layer.compute_dtype = torch.float32
            # On some CPUs, evaluation would repack the weights in a form that cannot train.
            layer.support_avx512bf16_for_cpu = False


def packed(model: Any) -> dict[int, str]:
    """`4-bit` or `8-bit`, by the `id` of each weight that bitsandbytes holds."""
    kinds = {"Linear4bit": "4-bit", "Linear8bitLt": "8-bit"}
    layers = (layer for layer in model.modules() if type(layer).__name__ in kinds)
    return {id(layer.weight): kinds[type(layer).__name__] for layer in layers if _is_packed(layer)}


def _is_packed(layer: Any) -> bool:
    """Engines replace a weight's class, and a layer that was never quantised has no state."""
    states = (getattr(one, "quant_state", None) for one in (layer, layer.weight))
    return any(state is not None for state in states) or not layer.weight.is_floating_point()


def proof(model: Any) -> str:
    return " and ".join(
        f"{count} layers in {kind}" for kind, count in Counter(packed(model).values()).items()
    )
