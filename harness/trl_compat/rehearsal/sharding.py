"""Runs a job's own DeepSpeed or FSDP on CPU ranks."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from trl_compat.kit import engines
from trl_compat.model.modes import DEEPSPEED, FSDP, MODES
from trl_compat.rehearsal import features, session
from trl_compat.rehearsal.wrapping import wrap

#: With a higher threshold, no layer of the small model would be wrapped.
_MOST_MIN_PARAMETERS = 1000
#: Options of FSDP that need a GPU: the attribute of accelerate's plugin, and its variable.
_FSDP_ON_A_GPU = {
    "cpu_offload": "FSDP_OFFLOAD_PARAMS",
    "sync_module_states": "FSDP_SYNC_MODULE_STATES",
    "cpu_ram_efficient_loading": "FSDP_CPU_RAM_EFFICIENT_LOADING",
    "activation_checkpointing_offload": "FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD",
}

#: The engine of this process, once it has one. As in accelerate, it then stays on.
_chosen: list[str] = []
#: Those that the environment asked for, before any library could set its variables.
_of_launcher: list[str] = []


def engine() -> str:
    return "".join(_chosen[-1:])


def variable(name: str) -> str:
    """By which accelerate turns that engine on."""
    return f"ACCELERATE_USE_{name.upper()}"


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() in ("true", "1")


def _turn_on(name: str) -> bool:
    if engine() != name:
        if not features.granted(name, needs_launcher=True):
            return False
        _chosen.append(name)
        os.environ["ACCELERATE_USE_CPU"] = "false"  # It would turn the engine off.
        features.note_use(name)
    return True


def options_for(args: Any) -> dict[str, Any]:
    """Turns on the engine that these new training arguments ask for. Gives those to change."""
    changes: dict[str, Any] = {}
    asked = {name: getattr(args, name.lower(), None) for name in (DEEPSPEED, FSDP)}
    for name, value in asked.items():
        if value and not _turn_on(name):
            changes[name.lower()] = args.__dataclass_fields__[name.lower()].default
    mode = session.request()["mode"]
    if not mode or any(asked.values()) or _of_launcher:
        return changes
    if not _turn_on(MODES[mode].engine):
        return changes
    session.not_tested(f"A config of your own for {MODES[mode].label}. A plain one stood in.")
    return engines.plain_options(mode)


def install(state: Any) -> None:
    """For `accelerate.state`. A launcher asks for an engine through the environment."""
    wrap(state.PartialState, "__init__", _set_up_state)
    for name in (DEEPSPEED, FSDP):
        if "LOCAL_RANK" in os.environ and _is_set(variable(name)):
            _of_launcher.append(name)
            if not _turn_on(name):
                del os.environ[variable(name)]


def _set_up_state(original: Any, state: Any, *args: Any, **options: Any) -> None:
    name = DEEPSPEED if _is_set(variable(DEEPSPEED)) else FSDP
    if name != engine() or type(state)._shared_state:
        original(state, *args, **options)
        return
    original(state, **{**options, "cpu": True, "backend": "gloo"})
    engines.run_on_cpu(state, name)


def fit_fsdp(original: Any, plugin: Any) -> None:
    """For the `__post_init__` of accelerate's plugin, where every way to configure FSDP ends."""
    if engine() != FSDP:
        original(plugin)
        return
    for option in _FSDP_ON_A_GPU:
        value = getattr(plugin, option, None)
        _turn_off(option, asked=bool(getattr(value, "offload_params", value)))
        if hasattr(plugin, option):
            setattr(plugin, option, False if isinstance(value, int) else None)
    name = "FSDP_MIN_NUM_PARAMS"
    least = getattr(plugin, "min_num_params", None) or float(os.environ.get(name) or 0)
    by_size = (
        "SIZE" in f"{plugin.auto_wrap_policy} {os.environ.get('FSDP_AUTO_WRAP_POLICY')}".upper()
    )
    if by_size and least > _MOST_MIN_PARAMETERS:
        session.not_tested(f"FSDP's min_num_params. It was {_MOST_MIN_PARAMETERS}.")
        plugin.min_num_params, os.environ[name] = _MOST_MIN_PARAMETERS, str(_MOST_MIN_PARAMETERS)
    original(plugin)
    features.note_use(FSDP, mode="fsdp", version=getattr(plugin, "fsdp_version", 1))


def load_on_every_rank() -> None:
    """Otherwise transformers leaves the other ranks' weights empty, for a GPU to fill."""
    if engine() == FSDP:
        _turn_off("cpu_ram_efficient_loading")


def _turn_off(option: str, *, asked: bool = False) -> None:
    if asked or _is_set(_FSDP_ON_A_GPU[option]):
        session.not_tested(f"FSDP's {option}, which needs a GPU. It was off.")
    os.environ[_FSDP_ON_A_GPU[option]] = "false"


class DeepSpeedImporter:
    """Lets DeepSpeed be imported without a GPU. accelerate imports it wherever it is installed."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "deepspeed" else None
        loader: Any = spec and spec.loader
        if loader:
            original = loader.exec_module

            def run(module: Any) -> None:
                with engines.importing_deepspeed():
                    original(module)

            loader.exec_module = run
        return spec

    def install(self) -> None:
        sys.meta_path.insert(0, self)
