"""Wraps every `Trainer`: gives it few rows, and records what its training does."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from trl_compat.rehearsal import (
    arguments,
    crashes,
    data,
    files,
    randomness,
    resuming,
    session,
    sharding,
    weights,
)
from trl_compat.rehearsal.rows import RowRecorder
from trl_compat.rehearsal.updates import UpdateRecorder
from trl_compat.rehearsal.wrapping import with_argument, wrap_in_subclasses

#: The methods that are running. A subclass calls its base class's, which is wrapped too.
_inside: set[str] = set()
_trained: list[str] = []
#: Those that the job has loaded, for a trainer that was given none.
tokenizers: list[Any] = []


def install(module: Any) -> None:
    for name, replacement in (("__init__", _build), ("train", _train)):
        wrap_in_subclasses(module.Trainer, name, _outermost(name, replacement))
    files.redirect(module.Trainer, "save_model", "output_dir", files.for_writing)


def _outermost(name: str, replacement: Callable[..., Any]) -> Callable[..., Any]:
    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        if name in _inside:
            return original(*args, **kwargs)
        _inside.add(name)
        try:
            return replacement(original, *args, **kwargs)
        except Exception as error:
            crashes.record(error)  # The job may catch it, and exit as if all were well.
            raise
        finally:
            _inside.discard(name)

    return call


def _build(original: Any, *args: Any, **kwargs: Any) -> None:
    config = next((one for one in (*args, *kwargs.values()) if hasattr(one, "output_dir")), None)
    if hasattr(config, "__dataclass_fields__"):
        arguments.adapt(config)  # The job may have changed them since they were made.
    # Packing needs enough rows to fill a few sequences.
    if not getattr(config, "packing", kwargs.get("packing")):
        args, kwargs = with_argument(original, args, kwargs, "train_dataset", data.for_training)
        args, kwargs = with_argument(original, args, kwargs, "eval_dataset", data.for_evaluation)
    original(*args, **kwargs)
    if getattr(args[0], "eval_dataset", None) is not None:
        args[0].eval_dataset = data.for_evaluation(args[0].eval_dataset)


def _train(original: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.pop("resume_from_checkpoint", None) or any(args[:1]):
        session.not_tested("Your own checkpoint, which does not fit the small model.")
    arguments.adapt(trainer.args)
    record = _prepare(trainer)
    first = not _trained
    _trained.append(record["trainer"])

    def resume(checkpoint: str) -> list[float]:
        trainer.args.output_dir = str(session.folder() / "resumed")
        with weights.left_alone(), randomness.removed():
            original(trainer, resume_from_checkpoint=checkpoint, **kwargs)
        update = weights.update_since(start, trainer)
        trainer.accelerator.wait_for_everyone()  # A rank that exits early would fail the other.
        return _sketch(update)

    start, request = weights.trainable(trainer), session.request()
    # A fork has none of the threads by which ranks talk. The host starts such a job again.
    can_fork = record["ranks"] == 1 and not sharding.engine()
    can_resume = first and resuming.is_possible(original, trainer)
    for whose, checkpoint in request["resume"].items() if can_resume else ():
        if request["only_resume"]:
            resuming.and_exit(resume, whose, checkpoint)
        if can_fork:
            resuming.Fork(resume, whose).resume(checkpoint)
    fork = resuming.Fork(resume, "own") if can_resume and can_fork else None
    checkpoint = ""
    try:
        with _recording(trainer, record), weights.left_alone(), randomness.removed():
            result = (
                original(trainer, None, *args[1:], **kwargs)
                if args
                else original(trainer, **kwargs)
            )
        saved = Path(trainer.args.output_dir, f"checkpoint-{trainer.args.save_steps}")
        if can_resume and saved.is_dir():
            # A later training of the job may write to the same folder.
            checkpoint = str(session.folder() / "kept" / saved.name)
            if trainer.args.process_index == 0:
                shutil.copytree(saved, checkpoint)
    finally:
        if fork:
            fork.resume(checkpoint)
    update = weights.update_since(start, trainer)
    record |= {"update": float(update.norm()), "weights": _sketch(update), "checkpoint": checkpoint}
    record["eval_losses"] = _evaluate(trainer)
    if trainer.args.process_index == 0:
        session.emit("training", **record)
    return result


def _prepare(trainer: Any) -> dict[str, Any]:
    """Note what the trainer has built, and then make its models float32 and their start equal."""
    import torch

    model, outer = _model(trainer), weights.policy(trainer)
    described = weights.described(trainer)
    held = [*vars(trainer).values(), *(getattr(trainer, "reward_funcs", None) or ())]
    for module in held:
        if isinstance(module, torch.nn.Module):
            weights.make_comparable(module)
    randomness.vary_rewards(trainer)
    tokenizer = _tokenizer(trainer)
    generation = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
    ends = [getattr(tokenizer, "eos_token_id", None)]
    ends += generation if isinstance(generation, list) else [generation]
    classes = [cls for cls in type(trainer).__mro__ if cls.__module__.startswith("trl.")]
    return {
        "trainer": (classes or [type(trainer)])[0].__name__,
        "model": model.config.model_type,
        "ranks": trainer.args.world_size,
        "samples": arguments.samples(trainer.args),
        "predicts_tokens": model.can_generate(),
        "settings": arguments.settings(trainer.args),
        "set_by_job": arguments.set_by_job(trainer.args) + ["peft_config"] * (outer is not model),
        **described,
        "start": weights.sum_of_squares(trainer),
        "environment": sys.prefix,
        "bos": getattr(tokenizer, "bos_token_id", None),
        "eos": [token for token in dict.fromkeys(ends) if token is not None],
    }


@contextlib.contextmanager
def _recording(trainer: Any, record: dict[str, Any]) -> Iterator[None]:
    parameters = sum((*record["trainable"].values(), *record["frozen"].values()))
    updates = UpdateRecorder(trainer, parameters)
    recorder = RowRecorder(weights.policy(trainer), _model(trainer))
    with contextlib.closing(recorder), updates.recording():
        yield
    record |= weights.sharded(trainer, updates.share)
    losses = _logged(trainer, "loss") or _logged(trainer, "loss/policy_avg")
    record |= {
        "losses": losses,
        "gradients": updates.norms,
        "rows": recorder.rows(_tokenizer(trainer)),
    }


def _evaluate(trainer: Any) -> list[float]:
    """A job that has data for evaluation, and has not evaluated yet, does so now."""
    original = trainer.evaluate
    unused = getattr(trainer, "eval_dataset", None) is not None and not _logged(trainer, "eval_")
    if unused and not arguments.samples(trainer.args):
        try:
            with randomness.removed():
                original()
        except Exception as error:
            crashes.record(error, step="evaluate")
    return _logged(trainer, "eval_loss")


def _logged(trainer: Any, name: str) -> list[float]:
    """A name that ends in `_` stands for all that begin so."""
    entries = (item for entry in trainer.state.log_history for item in entry.items())
    return [v for key, v in entries if key == name or (name[-1] == "_" and key.startswith(name))]


def _model(trainer: Any) -> Any:
    import transformers

    for module in weights.policy(trainer).modules():
        if isinstance(module, transformers.PreTrainedModel):
            return module
    session.emit("unable", why="The trainer's model is not one of transformers'.")
    raise session.CannotRehearseError


def _tokenizer(trainer: Any) -> Any:
    held = vars(trainer)
    found = held.get("processing_class") or held.get("tokenizer") or [None, *tokenizers][-1]
    found = getattr(found, "tokenizer", found)
    return found if hasattr(found, "decode") else None


def _sketch(update: Any) -> list[float]:
    """A few sums that tell one update from another."""
    return [float(part.double().sum()) for part in update.tensor_split(32)]
