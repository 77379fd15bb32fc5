"""Sets up DeepSpeed or FSDP for a trainer, and reads the weights that they have split up.

The engines are real on a CPU too. What is changed there is only what takes a GPU for granted.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trl_compat.kit.ranks import Ranks
from trl_compat.model.modes import DEEPSPEED, FSDP, MODES
from trl_compat.model.ranges import Ranges, installed

_VARIABLE = "TRL_COMPAT_MODE"
_ZERO3_CONFIG = "_hf_deepspeed_config_weak_ref"
#: What FSDP and activation checkpointing put into the names of weights.
_WRAPPERS = ("_fsdp_wrapped_module.", "_checkpoint_wrapped_module.")
#: The stacks on which `fsdp` mode runs FSDP2. The others run FSDP1.
RUNS_FSDP2 = "accelerate>=1.6 torch>=2.6 transformers>=4.52"
RUNS_FSDP1 = "accelerate<1.6 | torch<2.6 | transformers<4.52"


def choose(name: str) -> None:
    """Set the mode of this process, and of those that it starts."""
    os.environ[_VARIABLE] = name


def mode() -> str:
    """The sharded mode of this process, or nothing. `Ranks.alone` runs in none."""
    name = os.environ.get(_VARIABLE, "")
    return name if "WORLD_SIZE" in os.environ and name and MODES[name].engine else ""


def engine() -> str:
    return MODES[mode()].engine if mode() else ""


def import_deepspeed_on_cpu() -> None:
    """accelerate imports DeepSpeed wherever it is installed, so this comes first in every mode."""
    if "deepspeed" in sys.modules or not installed(["deepspeed"]):
        return
    with importing_deepspeed():
        importlib.import_module("deepspeed")


@contextlib.contextmanager
def importing_deepspeed() -> Iterator[None]:
    os.environ["DS_ACCELERATOR"] = "cpu"
    triton = sys.modules.get("triton")
    sys.modules["triton"] = None  # type: ignore[assignment]
    try:  # With Triton in sight, DeepSpeed builds kernels that need a GPU as it is imported.
        yield
        importlib.import_module("deepspeed.comm.torch")
    finally:
        del sys.modules["triton"]
        sys.modules.update({"triton": triton} if triton else {})
    # An optional way for CPU ranks to exchange tensors, which would be compiled first.
    vars(sys.modules["deepspeed.comm.torch"])["build_shm_op"] = lambda: None
    _gather_in_order(sys.modules["deepspeed.comm.torch"].TorchBackend)


def _gather_in_order(backend: Any) -> None:
    """DeepSpeed counts on NCCL, which ends gathers in order. gloo runs them in several threads.

    So a wait for the last one would leave others unfinished. Those threads are also outside
    inference mode, and may not write to a tensor that was made inside it.
    """
    import torch

    gather = backend.all_gather_into_tensor

    def finished(self: Any, output_tensor: Any, input_tensor: Any, **options: Any) -> Any:
        with torch.inference_mode(False):
            whole = torch.empty_like(output_tensor, requires_grad=False)
        work = gather(self, whole, input_tensor, **options)
        if work is not None:
            work.wait()
        output_tensor.detach().copy_(whole)
        return work

    backend.all_gather_into_tensor = finished


def options(device: str, launcher_file: Path | None = None) -> dict[str, Any]:
    """The trainer's options for this mode. Call it before each trainer, once the ranks have met.

    With `launcher_file`, it is set up as by `accelerate launch`. DeepSpeed's config goes there.
    """
    if not mode():
        return {}
    import accelerate

    # accelerate keeps the first trainer's engine and its config for the whole process.
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    forget_zero3()
    chosen = plain_options(mode())
    if launcher_file and engine() == DEEPSPEED:
        launcher_file.write_text(json.dumps({**chosen.pop("deepspeed"), "gradient_clipping": 0.0}))
        os.environ["ACCELERATE_USE_DEEPSPEED"] = "true"
        os.environ["ACCELERATE_DEEPSPEED_CONFIG_FILE"] = str(launcher_file)
    elif launcher_file:
        os.environ["ACCELERATE_USE_FSDP"] = "true"
    if device != "cpu":
        return chosen
    state = accelerate.PartialState(cpu=True, backend="gloo")
    run_on_cpu(state, engine())
    if launcher_file and Ranges("accelerate>=1").hold(installed(["accelerate"])):
        # Under a launcher, the first accelerator sets the engine's type itself.
        state.distributed_type = accelerate.DistributedType.MULTI_GPU
    return {**chosen, "use_cpu": False, "accelerator_config": {"use_configured_state": True}}


def plain_options(name: str, fsdp_version: int = 0) -> dict[str, Any]:
    """The training arguments that ask for a mode. By default, FSDP is the stack's newest."""
    if MODES[name].engine == FSDP:
        return _fsdp(fsdp_version)
    return {"deepspeed": zero_config(int(name[-1]))}


def run_on_cpu(state: Any, name: str) -> None:
    """Let accelerate use that engine, given its `PartialState` of CPU ranks."""
    import accelerate

    state._cpu = False
    if name == DEEPSPEED:
        state.distributed_type = accelerate.DistributedType.DEEPSPEED
        # Older releases would run `numactl` to count the devices.
        os.environ["LOCAL_SIZE"] = os.environ["WORLD_SIZE"]
        importlib.import_module("deepspeed").init_distributed("gloo")
    else:
        # accelerate turns FSDP on only for ranks that it takes for accelerators.
        state.distributed_type = accelerate.DistributedType.MULTI_GPU
        _let_fsdp1_save_on_cpu()
        _average_on_gloo()


def _average_on_gloo() -> None:
    """FSDP2 asks for the mean of the ranks' gradients. In torch 2.7, gloo gives their sum."""
    from torch import distributed

    reduce = distributed.reduce_scatter_tensor
    if reduce.__module__ == __name__:
        return

    def averaged(output: Any, input: Any, op: Any = distributed.ReduceOp.SUM, **rest: Any) -> Any:
        if op == distributed.ReduceOp.AVG:
            input = input / distributed.get_world_size(rest.get("group"))
            op = distributed.ReduceOp.SUM
        return reduce(output, input, op, **rest)

    distributed.reduce_scatter_tensor = averaged


def _let_fsdp1_save_on_cpu() -> None:
    import torch

    # It copies weights to the CPU and frees the source, which here is the copy.
    hooks = importlib.import_module("torch.distributed.fsdp._unshard_param_utils")
    hooks.FlatParamHandle.to_cpu = lambda handle: contextlib.nullcontext()
    # Before torch 2.5, it waits for the GPU whatever the device is.
    torch.cuda.synchronize = lambda device=None: None
    # It gathers each of the optimizer's states into one buffer, and keeps a copy only by moving
    # it to the CPU. Told not to move it, it clones it.
    states = vars(importlib.import_module("torch.distributed.fsdp._optim_utils"))
    if unflatten := states.get("_unflatten_orig_param_states"):
        states["_unflatten_orig_param_states"] = lambda *given: unflatten(*given[:5], False)


def zero_config(stage: int) -> dict[str, Any]:
    zero = {"stage": stage, "reduce_bucket_size": 10**4, "allgather_bucket_size": 10**4}
    if stage == 3:
        zero["stage3_gather_16bit_weights_on_model_save"] = True
        # By default, weights as small as these would stay whole on every rank.
        zero["stage3_param_persistence_threshold"] = 0
        zero["stage3_prefetch_bucket_size"] = 10**4
    automatic = ("train_micro_batch_size_per_gpu", "train_batch_size", "gradient_clipping")
    return {
        **dict.fromkeys((*automatic, "gradient_accumulation_steps"), "auto"),
        "zero_optimization": zero,
        "zero_allow_untested_optimizer": True,
    }


def _fsdp(version: int) -> dict[str, Any]:
    os.environ["FSDP_STATE_DICT_TYPE"] = "FULL_STATE_DICT"
    second = Ranges(RUNS_FSDP2)
    version = version or (2 if second.hold(installed(second.packages)) else 1)
    os.environ["FSDP_VERSION"] = str(version)  # Older releases of Trainer read it only from here.
    config = {"version": version, "fsdp_version": version, "sync_module_states": False}
    return {"fsdp": "full_shard auto_wrap", "fsdp_config": config}


def forget_zero3() -> None:
    """After a trainer with ZeRO-3, transformers would split up every model that it loads."""
    if integration := sys.modules.get("transformers.integrations.deepspeed"):
        integration.unset_hf_deepspeed_config()


@contextlib.contextmanager
def outside_zero3() -> Iterator[None]:
    """Build a whole model, while a trainer with ZeRO-3 may be yet to train."""
    integration = sys.modules.get("transformers.integrations.deepspeed")
    config = getattr(integration, _ZERO3_CONFIG, None)
    forget_zero3()
    try:
        yield
    finally:
        if config:
            setattr(integration, _ZERO3_CONFIG, config)


def whole_weights(model: Any) -> dict[str, Any]:
    """A copy of each weight by its plain name. Where they are sharded, every rank must call it."""
    with gathered(model):
        named = {plain(name): whole(weight) for name, weight in model.named_parameters()}
    return dict(sorted(named.items()))


def plain(name: str) -> str:
    for wrapper in _WRAPPERS:
        name = name.replace(wrapper, "")
    return name


def whole(weight: Any) -> Any:
    tensor = weight.detach()
    return (tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor).cpu().clone()


@contextlib.contextmanager
def gathered(model: Any, *, to_change: bool = False) -> Iterator[None]:
    """With `to_change`, ZeRO-3 keeps what the first rank does to the weights meanwhile."""
    with contextlib.ExitStack() as held:
        if split := [weight for weight in model.parameters() if hasattr(weight, "ds_id")]:
            gather = sys.modules["deepspeed"].zero.GatheredParameters
            held.enter_context(gather(split, modifier_rank=0 if to_change else None))
        elif "torch.distributed.fsdp" in sys.modules:
            from torch.distributed.fsdp import FullyShardedDataParallel as Wrapper

            if Wrapper.fsdp_modules(model):
                held.enter_context(Wrapper.summon_full_params(model, writeback=False))
        yield


def wraps(model: Any) -> bool:
    """Whether this is DeepSpeed's engine, which holds the model as its `module`."""
    return type(model).__name__ == "DeepSpeedEngine"


def plain_class(model: Any) -> Any:
    """The class that a model had before FSDP wrapped it, or made it a subclass."""
    inner = getattr(model, "_fsdp_wrapped_module", model)
    return next(cls for cls in type(inner).__mro__ if not cls.__name__.startswith("FSDP"))


def is_on(trainer: Any) -> bool:
    """Whether the trainer's accelerator has this mode's engine."""
    return bool(trainer.accelerator.distributed_type.name == engine().upper())


def share_held(trainer: Any) -> float:
    """How much this rank holds of what the mode splits up, once the trainer has trained.

    That is the weights, or under ZeRO-2 the optimizer's copy of those that are trained.
    """
    if mode() == "zero2":
        return share_of_optimizer(trainer)
    total = sum(weight.numel() for weight in whole_weights(trainer.model).values())
    return float(sum(local(weight).numel() for weight in trainer.model.parameters()) / total)


def share_of_optimizer(trainer: Any) -> float:
    model = trainer.model
    wrapped = getattr(trainer, "deepspeed", None) or model
    parts = getattr(getattr(wrapped, "optimizer", None), "single_partition_of_fp32_groups", ())
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    return float(sum(part.numel() for part in parts) / trained) if parts else 1.0


def local(weight: Any) -> Any:
    if hasattr(weight, "ds_tensor"):
        return weight.ds_tensor
    return weight.to_local() if hasattr(weight, "to_local") else weight


def prove(trainer: Any, ranks: Ranks) -> None:
    """A result names its mode, so a run that was not sharded must not pass."""
    if not mode():
        return
    shares = ranks.gather(share_held(trainer))
    # Padding, and weights that an engine leaves whole, add a little to each rank's part.
    if not is_on(trainer) or sum(shares) > 1.25:
        raise RuntimeError(
            f"The case runs in {mode()} mode, but the trainer ran as "
            f"{trainer.accelerator.distributed_type.name}, and its ranks hold "
            f"{' and '.join(f'{share:.0%}' for share in shares)} of what should be split."
        )
