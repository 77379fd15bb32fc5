"""Changes what a CPU or the small model cannot do in a job's DeepSpeed config, and says so."""

from __future__ import annotations

import os
from typing import Any

from trl_compat.model.modes import DEEPSPEED
from trl_compat.rehearsal import arguments, features, session

_MICRO, _STEPS = "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"
_TOTAL = "train_batch_size"
_TRACKERS = ("wandb", "tensorboard", "comet", "csv_monitor")
#: These need a GPU, compiled code or more ranks. The second are in `zero_optimization`.
_LEFT_OUT = (
    "tensor_parallel sequence_parallel_size hybrid_engine compile flops_profiler "
    "communication_data_type data_types"
)
_LEFT_OUT_OF_ZERO = (
    "offload_optimizer offload_param cpu_offload cpu_offload_param cpu_offload_params zenflow "
    "zero_quantized_weights zero_quantized_nontrainable_weights zero_quantized_gradients "
    "zero_hpz_partition_size mics_shard_size"
)
#: The most that each may be. By default each bucket takes 2 GB, and ZeRO-3 keeps weights as small
#: as ours whole. 320 is what "auto" gives for the small model.
_BUCKETS = {"reduce_bucket_size": 10**4, "allgather_bucket_size": 10**4}
_OF_STAGE_3 = {"stage3_param_persistence_threshold": 320}
#: DeepSpeed takes these from torch, and compiles all others.
_TORCH_OPTIMISERS = ("sgd", "adagrad", "rmsprop")
_ADAM_OPTIONS = ("lr", "betas", "eps", "weight_decay", "adam_w_mode")


def fit(original: Any, holder: Any, *args: Any, **kwargs: Any) -> None:
    """For accelerate's `HfDeepSpeedConfig`, where every way to give a config ends."""
    original(holder, *args, **kwargs)
    config = holder.config
    _fit_precision(config)
    _fit_optimiser(config.get("optimizer"))
    _leave_out(config, _LEFT_OUT)
    if any(_is_on(config.pop(name, None)) for name in list(config) if name in _TRACKERS):
        session.not_tested(session.NO_TRACKERS)
    if isinstance(zero := config.get("zero_optimization"), dict):
        _fit_zero(zero)
        features.note_use(DEEPSPEED, mode="zero3" if zero.get("stage") == 3 else "zero2")
    if isinstance(steps := config.get(_STEPS), int) and steps > arguments.MOST_ACCUMULATED:
        config[_STEPS] = arguments.MOST_ACCUMULATED
        _say_of_batch(_STEPS)
    micro, steps, total = config.get(_MICRO), config.get(_STEPS, 1), config.get(_TOTAL)
    known = isinstance(micro, int) and isinstance(steps, int)
    if isinstance(total, int) and not (known and total == micro * steps * _ranks()):
        del config[_TOTAL]  # It is that of the real number of ranks.
        config.setdefault(_MICRO, "auto")
        _say_of_batch(_TOTAL)
    holder.set_stage_and_offload()


def fit_to_arguments(original: Any, holder: Any, args: Any, *more: Any, **kwargs: Any) -> None:
    """For `trainer_config_process`, which fills in "auto" and compares the rest with `args`."""
    config, own = holder.config, arguments.settings(args)["per_device_train_batch_size"]
    # A batch size that differs from the job's own stays, since the real job would fail on it.
    if config.get(_MICRO) == own != args.per_device_train_batch_size:
        config[_MICRO] = "auto"
        config.pop(_TOTAL, None)
        _say_of_batch(_MICRO)
    original(holder, args, *more, **kwargs)
    _end_warm_up(config.get("scheduler"))


def _say_of_batch(name: str) -> None:
    session.not_tested(f"DeepSpeed's {name}. It followed the rehearsal's small batch.")


def _ranks() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def _is_on(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value.get("enabled", value.get("device", value) != "none"))
    return bool(value)


def _leave_out(section: dict[str, Any], names: str) -> None:
    for name in names.split():
        if _is_on(section.get(name)):
            del section[name]
            session.not_tested(f"DeepSpeed's {name}. It was left out.")


def _fit_precision(config: dict[str, Any]) -> None:
    for name in ("fp16", "bf16", "bfloat16", "amp", "torch_autocast"):
        if isinstance(part := config.get(name), dict) and part.get("enabled") in (True, "true"):
            part["enabled"] = False
            session.not_tested(f"DeepSpeed's {name}. All arithmetic was in float32.")


def _fit_zero(zero: dict[str, Any]) -> None:
    _leave_out(zero, _LEFT_OUT_OF_ZERO)
    zero.pop("compute_grad_norm", None)  # The rehearsal records that norm.
    most = {**_BUCKETS, **(_OF_STAGE_3 if zero.get("stage") in (3, "auto") else {})}
    sizes = {name: zero.get(name, float("inf")) for name in most}
    large = [n for n, size in sizes.items() if isinstance(size, (int, float)) and size > most[n]]
    if large:
        zero.update({name: most[name] for name in large})
        session.not_tested(f"DeepSpeed's {', '.join(large)}: lowered to fit the small model.")


def _fit_optimiser(optimiser: Any) -> None:
    name = optimiser.get("type", "") if isinstance(optimiser, dict) else ""
    if not name or name.lower() in _TORCH_OPTIMISERS:
        return
    options = optimiser.get("params", {})
    if name.lower() not in ("adam", "adamw"):
        optimiser["type"] = "AdamW"
    elif options.get("torch_adam"):
        return
    kept = {option: options[option] for option in _ADAM_OPTIONS if option in options}
    optimiser["params"] = {**kept, "torch_adam": True}
    session.not_tested(f"DeepSpeed's compiled {name}. torch's {optimiser['type']} stood in.")


def _end_warm_up(scheduler: Any) -> None:
    """Its first two updates would have a learning rate of zero."""
    if not isinstance(scheduler, dict) or not str(scheduler.get("type")).startswith("Warmup"):
        return
    options = scheduler.setdefault("params", {})
    options.pop("warmup_num_steps", None)
    if scheduler["type"] == "WarmupCosineLR":
        options["warmup_min_ratio"] = 1.0
    else:
        options["warmup_min_lr"] = options.get("warmup_max_lr", 0.001)
    if "total_num_steps" in options:
        options["total_num_steps"] = "auto"
    session.not_tested(f"The warm-up and the length of DeepSpeed's {scheduler['type']}.")
