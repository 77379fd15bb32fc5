"""The ways in which a run with an oracle is given a PEFT adapter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def config(tiny: Any, kind: str) -> Any:
    if not kind:
        return None
    import peft

    if kind == "prompt-tuning":
        return peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    return tiny.lora()


def given(tiny: Any, kind: str, build: Callable[[], Any]) -> dict[str, Any]:
    """The trainer's options for no adapter, `lora`, `trained-lora` or `prompt-tuning`."""
    if kind != "trained-lora":
        return {"peft_config": config(tiny, kind)} if kind else {}
    import peft
    import torch

    model = peft.get_peft_model(build(), config(tiny, kind))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.copy_(torch.linspace(-0.2, 0.2, weight.numel()).view_as(weight))
    return {"model": model}
