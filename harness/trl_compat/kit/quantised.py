"""A real 4-bit base model, loaded by transformers and bitsandbytes as a user would load it."""

from __future__ import annotations

from typing import Any

from trl_compat.kit.needs import CannotRunError, Option, Package
from trl_compat.kit.tiny import Tiny

#: What a case that trains adapters on such a model needs.
NEEDS = (Package("bitsandbytes"), Package("peft"), Option("peft_config"))


def config(**changes: Any) -> Any:
    import torch
    import transformers

    options = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": torch.float32}
    return transformers.BitsAndBytesConfig(load_in_4bit=True, **{**options, **changes})


def model(tiny: Tiny, **changes: Any) -> Any:
    """The case's model in NF4. It is not run where the stack cannot use one on this device."""
    whole = tiny.scorer() if tiny.case.trainer == "reward" else tiny.model()
    tiny.ranks.wait()
    try:
        loaded = type(whole).from_pretrained(
            whole.name_or_path,
            quantization_config=config(**changes),
            device_map={"": tiny.device},
            attn_implementation="eager",
        )
        _try_a_backward_pass(loaded)
    except Exception as error:
        if tiny.device != "cpu":
            raise
        said = f"{type(error).__name__}: {error}".splitlines()[0]
        raise CannotRunError(
            f"This stack cannot run a 4-bit model on a CPU, even without trl. {said}"
        ) from error
    if not stored_bytes(loaded):
        raise RuntimeError("The model was loaded, but none of its layers is in 4 bits.")
    return loaded


def _try_a_backward_pass(loaded: Any) -> None:
    import torch

    ids = torch.tensor([[1, 5, 6]], device=loaded.device)
    loaded.train()(input_ids=ids).logits.sum().backward()
    loaded.zero_grad(set_to_none=True)


def stored_bytes(model: Any) -> list[bytes]:
    """The packed weights of each 4-bit layer."""
    import torch

    packed = (weight for weight in model.parameters() if type(weight).__name__ == "Params4bit")
    return [weight.data.cpu().view(torch.uint8).numpy().tobytes() for weight in packed]
