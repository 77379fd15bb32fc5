"""Finds the build of torch for CPUs, where the user's index has one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from trl_compat.stacks import torch_addons
from trl_compat.stacks.solver import Pin
from trl_compat.stacks.uv import Uv, UvError

_BUILT_TOGETHER = ("torch", *torch_addons.NAMES)


def pins_for(found: Mapping[str, Pin], given: Sequence[Pin], python: str, uv: Uv) -> list[Pin]:
    """The same releases of torch and its add-ons, for CPUs. Empty if the user chose a build."""
    chosen = [found[name] for name in _BUILT_TOGETHER if name in found]
    if any(pin.url or "+" in pin.line for pin in given if pin.name in _BUILT_TOGETHER):
        return []
    wanted = [Pin.parse(f"{pin.name}=={pin.version.partition('+')[0]}+cpu") for pin in chosen]
    return wanted if is_offered([pin.line for pin in wanted], python, uv) else []


def is_offered(lines: Sequence[str], python: str, uv: Uv) -> bool:
    try:
        uv.run("pip", "compile", "-", "--no-deps", "--python", uv.python(python), stdin=lines)
    except UvError:
        return False
    return True
