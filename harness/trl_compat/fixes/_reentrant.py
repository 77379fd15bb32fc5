"""Moves a run to the kind of gradient checkpointing that DDP can follow."""

from __future__ import annotations

from typing import Any


def avoid_under_ddp(trainer: Any) -> None:
    """Ask for non-reentrant checkpointing, unless the user has chosen. Call it before training."""
    if not hasattr(trainer.args, "gradient_checkpointing_kwargs"):
        return  # Before transformers 4.35 there is no choice, and before 4.30 no accelerator.
    args, accelerator = trainer.args, trainer.accelerator
    # FSDP and DeepSpeed have other names, and reduce the gradients in their own way.
    ddp = accelerator.num_processes > 1 and accelerator.distributed_type.name.startswith("MULTI_")
    if ddp and args.gradient_checkpointing and _reaches_the_layers(trainer.model):
        chosen = args.gradient_checkpointing_kwargs or {}
        args.gradient_checkpointing_kwargs = {"use_reentrant": False, **chosen}


def _reaches_the_layers(model: Any) -> bool:
    """Whether a reentrant backward pass would enter the checkpointed layers.

    If not, the run does not crash, and the other kind would train weights that it leaves alone.
    """
    try:
        embeddings = model.get_input_embeddings()
    except (AttributeError, NotImplementedError):
        return False
    trained = any(weight.requires_grad for weight in embeddings.parameters())
    # `enable_input_require_grads` works by a hook.
    return trained or bool(embeddings._forward_hooks)
