"""The declarations that a fix is written with."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple


class ShapeError(RuntimeError):
    """A fix's target is missing, or differs from the one that the fix was written for."""


class Wrap(NamedTuple):
    """One function or method to wrap, once its module has been imported."""

    #: `package.module:Class.method` or `package.module:function`.
    target: str
    #: Called in its place, as `wrapper(original, *args, **kwargs)`.
    wrapper: Callable[..., Any]
    #: Parameters that the original must have.
    takes: tuple[str, ...] = ()
    #: Narrows the fix's versions, for a target that moved between releases.
    when: str = ""
    #: The class must inherit the method. If it defines its own, the fix stands down.
    inherited: bool = False

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def install(self, module: ModuleType) -> Callable[[], None]:
        """Put the wrapper in place, and return what takes it out again."""
        owner, name = owner_of(self.target, module)
        own = vars(owner).get(name)
        setattr(owner, name, self._around(owner, name))
        return lambda: delattr(owner, name) if own is None else setattr(owner, name, own)

    def _around(self, owner: Any, name: str) -> Callable[..., Any]:
        import inspect

        original = inspect.getattr_static(owner, name, None)
        if not inspect.isfunction(original):
            raise ShapeError(f"{self.target} is not a plain function")
        missing = set(self.takes) - set(inspect.signature(original).parameters)
        if missing:
            raise ShapeError(f"{self.target} does not take {', '.join(sorted(missing))}")
        inherited = name not in vars(owner)
        if self.inherited and not inherited:
            raise ShapeError(f"{self.target} now has an implementation of its own")

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            # An inherited method is looked up at each call, so that a later patch of the base
            # class, or a subclass's own method order, still takes effect.
            inner = _inherited(owner, type(args[0]), name) if inherited else original
            return self.wrapper(inner, *args, **kwargs)

        return wrapped


class Supply(NamedTuple):
    """Adds a name that a release lacks and that another library needs."""

    #: `package.module:name` or `package.module:Class.name`.
    target: str
    #: Makes the value, given the module.
    make: Callable[[ModuleType], Any]
    when: str = ""

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def install(self, module: ModuleType) -> Callable[[], None]:
        owner, name = owner_of(self.target, module)
        if hasattr(owner, name):
            raise ShapeError(f"{self.target} is there already")
        setattr(owner, name, self.make(module))
        return lambda: delattr(owner, name)


class Amend(Supply):
    """Replaces values that a module computed wrongly when it was imported.

    `target` is the module alone, and `make` gives the right values by name.
    """

    def install(self, module: ModuleType) -> Callable[[], None]:
        right = self.make(module)
        before = {name: vars(module)[name] for name in right}
        vars(module).update(right)
        return lambda: vars(module).update(before)


def _inherited(owner: type, subclass: type, name: str) -> Any:
    """A function of its own, since the methods of a NamedTuple cannot use `super`."""
    return getattr(super(owner, subclass), name)


def owner_of(target: str, module: ModuleType) -> tuple[Any, str]:
    """The module or class that holds the target, and the target's name in it."""
    *path, name = target.partition(":")[2].split(".")
    try:
        return functools.reduce(getattr, path, module), name
    except AttributeError as error:
        raise ShapeError(f"{target} is missing") from error


class Fix(NamedTuple):
    #: The id of the repro that it cures.
    id: str
    #: The versions that have the bug, as `Ranges` text. Its repro takes its range from here.
    when: str
    wraps: tuple[Wrap | Supply, ...]
    #: It changes what a run that already worked computes, so it is applied only on request.
    numerics: bool = False
    #: It stands down unless the job runs in one process or under DDP, where fixes are measured.
    #: A bundled fix with `numerics` does so without saying it here.
    ddp_at_most: bool = False
    #: The exceptions to that: "DeepSpeed" or "FSDP", where it was measured to be right.
    measured_under: tuple[str, ...] = ()


def argument(function: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
    """What a call passes for one parameter, by position or by name. None if it passes nothing."""
    import inspect

    parameters = list(inspect.signature(function).parameters)
    return kwargs[name] if name in kwargs else dict(zip(parameters, args)).get(name)
