"""Imports a stack once, so that the cases forked from this process need not.

Nothing here may run tensor work or touch CUDA: neither survives a fork.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib import metadata

from trl_compat import fixes
from trl_compat.kit import engines, trainers
from trl_compat.model import families
from trl_compat.model.ranges import Ranges, installed

#: What any trainer imports sooner or later. Those that a stack lacks are passed over.
_MODULES = (
    "torch",
    "torch._dynamo",
    "deepspeed",
    "datasets",
    "numpy.ctypeslib",
    "multiprocessing.synchronize",
    "transformers",
    "transformers.trainer",
    f"transformers.models.{families.DEFAULT}.modeling_{families.DEFAULT}",
    "peft",
    "trl",
)
#: What a run imports only once it builds a dataset or saves a model, in the releases that have it.
_ON_FIRST_USE = (
    "torch.distributed.fsdp",
    "torch.distributed.algorithms.ddp_comm_hooks",
    "torch.utils.serialization",
    "pyarrow.pandas_compat",
    "trl_compat.fixes._engine.placement",
)
#: What DeepSpeed and FSDP import only once they train, in the releases that have it.
_OF_ENGINES = (
    "deepspeed.runtime.zero.stage3",
    "deepspeed.runtime.zero.muon.muon_optimizer",
    "torch.distributed.checkpoint.state_dict",
)
#: What `wandb.init` imports, which takes recent releases a second and a half.
_OF_WANDB = ("wandb.sdk.launch.inputs.internal",)
#: Importing these trainers breaks others, so each case must do that for itself.
#: See `grpo-config-spoils-others`.
_BREAKS_OTHERS = {"grpo": Ranges("trl>=0.17,<0.19 transformers<4.51")}


def modules_for(names: Iterable[str], packages: Iterable[str] = ()) -> list[str]:
    """For these trainers and packages. One with no module of its name, as pillow, is left out."""
    versions = installed(["trl", "transformers"])
    left_out = {name for name, where in _BREAKS_OTHERS.items() if where.hold(versions)}
    homes = filter(None, (trainers.home(name) for name in sorted({*names} - left_out) if name))
    return [*_present(_MODULES), *(module for module, _ in homes), *_present(packages)]


def _present(modules: Iterable[str]) -> list[str]:
    return [module for module in modules if importlib.util.find_spec(module.partition(".")[0])]


def preload(modules: Iterable[str], *, sharded: bool = False) -> list[str]:
    """Import the modules, and return those that could not be imported."""
    wanted, broken = list(modules), []
    gc.disable()  # Imports make little garbage, and much of their time goes to looking for it.
    for module in wanted:
        try:
            if module == "deepspeed" and not os.environ.get("CUDA_VISIBLE_DEVICES"):
                engines.import_deepspeed_on_cpu()
            importlib.import_module(module)
        except Exception:
            broken.append(module)
    if not broken:
        _fill_caches(_ON_FIRST_USE + _OF_ENGINES * sharded + _OF_WANDB * ("wandb" in wanted))
    gc.freeze()  # Or each child's first collection would copy all of the parent's memory.
    gc.enable()
    return broken


def _fill_caches(modules: Iterable[str]) -> None:
    """Build the lazy tables that each child would otherwise build again."""
    fixes.bundled()
    _keep_package_metadata()
    for module in modules:
        if module.partition(".")[0] in sys.modules:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
    installed(["trl", "transformers", "datasets", "peft", "wandb"])
    conversions = sys.modules.get("transformers.conversion_mapping")
    if hasattr(conversions, "get_checkpoint_conversion_mapping"):
        conversions.get_checkpoint_conversion_mapping(families.DEFAULT)  # type: ignore[union-attr]


def _keep_package_metadata() -> None:
    """The libraries ask for versions dozens of times a case, and each answer parses a README."""
    parsed = {one._path: one.metadata for one in metadata.distributions() if hasattr(one, "_path")}
    parse = vars(metadata.Distribution)["metadata"].fget
    kept = property(lambda one: parsed.get(one._path) or parse(one))
    metadata.PathDistribution.metadata = kept  # type: ignore[assignment, method-assign]


def touched_cuda() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.cuda.is_initialized())
