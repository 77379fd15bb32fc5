"""Makes a job's `TrainingArguments` short, local and fit for a CPU, and keeps their own values."""

from __future__ import annotations

import copy
import dataclasses
import enum
import math
import os
from collections.abc import Callable
from typing import Any

from trl_compat.rehearsal import data, files, session, sharding
from trl_compat.rehearsal.wrapping import wrap, wrap_in_subclasses

#: Options that are turned off, and what is therefore not tested.
_TURNED_OFF = {
    **dict.fromkeys(
        ("bf16", "fp16", "tf32", "bf16_full_eval", "fp16_full_eval"),
        "Half precision. Its settings are compared, but all arithmetic was in float32.",
    ),
    "parallelism_config": "Tensor, context and sequence parallelism.",
    "use_vllm": "vLLM. transformers generated in its place.",
    "use_liger_kernel": "Liger kernels.",
    "use_liger": "Liger kernels.",
    "use_liger_loss": "Liger kernels.",
    "torch_compile": "torch.compile.",
    "torch_compile_backend": "torch.compile.",
    "torch_compile_mode": "torch.compile.",
    "activation_offloading": "Offloading of activations.",
    "push_to_hub": session.NO_PUSH,
}
_CPU_OPTIMISERS = ("adamw_torch", "adamw_hf", "adafactor", "sgd", "adagrad", "rmsprop")
MOST_ACCUMULATED = 2
_MOST = {
    "per_device_train_batch_size": 2,
    "per_device_eval_batch_size": 2,
    "gradient_accumulation_steps": MOST_ACCUMULATED,
    "dataloader_num_workers": 1,
    "num_sample_generations": 1,
    "num_mini_batches": 1,
    **dict.fromkeys(("max_new_tokens", "max_completion_length", "response_length"), 8),
    "generation_max_length": 16,
}
#: A trainer that has one of these samples its own completions.
_SAMPLING = ("num_generations", "max_new_tokens", "response_length")

#: For each object of arguments: every option that was changed, with its own value and ours.
_changes: list[tuple[Any, dict[str, tuple[Any, Any]]]] = []
#: While `__post_init__` runs: what its innermost call, that of the base class, applies first.
_applying: list[Callable[[Any], None]] = []


def install(module: Any) -> None:
    def innermost(original: Any, args: Any) -> None:
        for name, value in sharding.options_for(args).items():
            _change(args, name, value)
        _applying[-1](args)  # A subclass has filled in its own defaults by now.
        original(args)

    wrap(module.TrainingArguments, "__post_init__", innermost)
    wrap_in_subclasses(module.TrainingArguments, "__post_init__", _after_init)


def samples(args: Any) -> bool:
    return any(hasattr(args, name) for name in _SAMPLING)


def _after_init(original: Any, args: Any) -> None:
    if _applying:
        original(args)
        return
    # The stack first validates the job's own values, on a copy.
    for each, change in ((copy.deepcopy(args), _make_local), (args, _before_validation)):
        _applying.append(change)
        try:
            original(each)
        except ValueError as error:
            # With fewer ranks than the job really has, a batch need not divide into groups.
            if each is args or _ranks() == 1 or "divisible" not in str(error):
                raise
        finally:
            _applying.pop()


def _before_validation(args: Any) -> None:
    for name in ("generation_batch_size", "steps_per_generation"):  # They follow from the rest.
        _change(args, name, None)
    adapt(args)


def adapt(args: Any) -> None:
    _make_local(args)
    if (optimiser := _plain(args.optim)) not in _CPU_OPTIMISERS:
        if optimiser != _plain(_default(args, "optim")):
            session.not_tested(f"The optimiser {optimiser}. adamw_torch stood in.")
        _change(args, "optim", type(args.optim)("adamw_torch"))
    _shorten(args)


def _make_local(args: Any) -> None:
    _for_a_cpu(args)
    _change(args, "output_dir", files.for_writing(args.output_dir or "trainer_output"))
    if args.report_to not in (None, "none", "all", [], ["none"]):
        session.not_tested(session.NO_TRACKERS)
    _change(args, "report_to", [])


def _for_a_cpu(args: Any) -> None:
    for name, what in _TURNED_OFF.items():
        if value := getattr(args, name, None):
            session.not_tested(what)
            _change(args, name, False if value is True else _default(args, name))
    _change(args, "use_cpu", not sharding.engine())  # It would turn an engine off.
    _change(args, "dataloader_pin_memory", False)
    _change(args, "ddp_backend", "gloo" if _ranks() > 1 else None)


def _shorten(args: Any) -> None:
    for name, most in _MOST.items():
        if (getattr(args, name, None) or 0) > most:
            _change(args, name, most)
    if samples(args):
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size"):
            _change(args, name, 2)
        for name in ("num_generations", "num_generations_eval", "rloo_k"):
            if getattr(args, name, None):
                _change(args, name, 2)
    rows = args.per_device_train_batch_size * args.gradient_accumulation_steps * _ranks()
    updates = 2 if samples(args) else max(2, math.ceil(data.TRAINED / rows))
    _change(args, "max_steps", updates)
    _change(args, "total_episodes", updates * rows)
    for name in ("warmup_steps", "warmup_ratio", "eval_delay"):
        if getattr(args, name, None):
            _change(args, name, 0)
    for strategy in ("eval_strategy", "evaluation_strategy", "logging_strategy", "save_strategy"):
        value = getattr(args, strategy, None)
        if value is not None and not ("eval" in strategy and value == "no"):
            _change(args, strategy, type(value)("steps"))
    # A checkpoint in the middle is the one to resume from.
    _change(args, "save_steps", updates // 2)
    _change(args, "eval_steps", updates // 2)
    _change(args, "save_total_limit", None)
    _change(args, "logging_steps", 1)
    _change(args, "logging_nan_inf_filter", False)
    _change(args, "disable_tqdm", True)


def _change(args: Any, name: str, value: Any) -> None:
    if name in args.__dataclass_fields__ and (now := getattr(args, name)) != value:
        changes = _changes_of(args)
        own, ours = changes.get(name, (now, now))
        changes[name] = (own if now == ours else now, value)
        setattr(args, name, value)


def _changes_of(args: Any) -> dict[str, tuple[Any, Any]]:
    for known, changes in _changes:
        if known is args:
            return changes
    # Trainers copy their arguments. A copy is told by its output folder, which is ours already.
    earlier = (changes for known, changes in _changes[::-1] if known.output_dir == args.output_dir)
    inherited = next(earlier, {}) if args.output_dir and files.is_temporary(args.output_dir) else {}
    _changes.append((args, dict(inherited)))
    return _changes[-1][1]


def _default(args: Any, name: str) -> Any:
    return args.__dataclass_fields__[name].default


def _ranks() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def settings(args: Any) -> dict[str, Any]:
    """The effective settings as the job has them, without the rehearsal's changes or any token."""
    names = [field.name for field in dataclasses.fields(args)]
    found = {name: _plain(getattr(args, name, None)) for name in names}
    found |= {name: _plain(own) for name, (own, _) in _changes_of(args).items() if name in found}
    return {name: value for name, value in found.items() if not name.endswith("hub_token")}


def set_by_job(args: Any) -> list[str]:
    """The options that do not have their default."""
    return [name for name, value in settings(args).items() if value != _plain(_default(args, name))]


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (list, tuple)):
        return [_plain(one) for one in value]
    # Other objects, and dictionaries of further options, may hold tokens or addresses in memory.
    return value if value is None or isinstance(value, (bool, int, float, str)) else None
