"""Resolves a plan to a stack by date: first the user's packages, then the harness's."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.index import sources
from trl_compat.model.stack import CORE, Plan, Stack
from trl_compat.stacks import cpu_build, stored_locks, torch_addons
from trl_compat.stacks.solver import BuildError, MissingReleaseError, Pin, solve
from trl_compat.stacks.uv import Uv

_PYTEST = "7.4"
_HARNESS = {
    "pytest": f">={_PYTEST}",
    "psutil": "",
    "pillow": "",
    "setuptools": "",
    "packaging": "",
}
#: Without these floors the resolver makes room by going back to a placeholder release.
_OPTIONAL = {"peft": ">=0.2", "wandb": ">=0.13"}
#: The day after pytest 7.4 came out. It and its dependencies never resolve as of an earlier one.
_PYTEST_DATE = "2023-06-24T00:00:00Z"
_PYTEST_FAMILY = ("pytest", "pluggy", "iniconfig", "exceptiongroup", "tomli")


def cached(plan: Plan, uv: Uv) -> Stack | None:
    """The stack of an earlier `resolve`, if it still holds. No subprocess and no network."""
    urls = [pin.url for pin in _pins(plan) if pin.url]
    for url in urls:
        uv.remember(url)
    stack = stored_locks.read(plan, uv, urls)
    return None if stack and _addon_limits(stack.packages, _pins(plan)) else stack


def resolve(plan: Plan, uv: Uv) -> Stack:
    """Raises UnresolvableError if the pins contradict each other, else only MachineError."""
    if stack := cached(plan, uv):
        return stack
    pins = [pin for pin in _pins(plan) if not _is_foreign_path(pin)]
    for pin in pins:
        if uv.fresh and sources.is_download(pin.url):
            uv.forget_downloads(pin.name)
    try:
        stack = _resolve_public(plan, pins, uv)
    except UnresolvableError as error:
        # What a URL holds can change, and with it the answer.
        if not any(pin.url for pin in pins):
            stored_locks.write(plan, uv, str(error))
        raise
    stored_locks.write(plan, uv, stack)
    return stack


def notes(plan: Plan, stack: Stack) -> list[str]:
    """A sentence for each way in which the stack is not what the pins say."""
    pins = _pins(plan)
    found = []
    if left_out := sorted({pin.name for pin in pins} - set(stack.packages)):
        shown = ", ".join(left_out[:8]) + (f" and {len(left_out) - 8} more" * (len(left_out) > 8))
        found.append(f"Not installed, since the training libraries do not need them: {shown}.")
    for pin in pins:
        version = stack.packages.get(pin.name)
        if version is None:
            continue
        if pin.url and pin.name not in stack.sources:
            found.append(f"{pin.name} is pinned to a path that is not here: {version} stands in.")
        elif not pin.url and not pin.allows(version):
            why = "the index lacks it" if "+" in pin.version else "the cases cannot run with it"
            found.append(f"{pin.name} {version} stands in for {pin.line}, since {why}.")
    found += [
        f"{name} {stack.packages[name]} is not made for torch {stack.packages['torch']}, and may "
        f"not load. Pin {name}{bounds}."
        for name, bounds in torch_addons.misfits(stack.packages).items()
    ]
    return found


def unpinned(plan: Plan, stack: Stack) -> dict[str, str]:
    """Name to version, for all that the resolver chose: core packages first, then by name."""
    fixed = {pin.name for pin in _pins(plan) if pin.version or pin.url}
    names = dict.fromkeys([*CORE, *sorted(stack.packages)])
    return {name: stack.packages[name] for name in names if name in stack.packages.keys() - fixed}


def _pins(plan: Plan) -> list[Pin]:
    lines = plan.pins + plan.held
    # An included package is a requirement and not a constraint, so it keeps its extras.
    return [
        pin._replace(line=line) if pin.name in plan.include else pin
        for line, pin in zip(lines, map(Pin.parse, lines), strict=True)
    ]


def _is_foreign_path(pin: Pin) -> bool:
    """A freeze made under conda pins many packages to folders of the machine that built them."""
    path = sources.local_path(pin.url)
    return path is not None and pin.name not in CORE and not path.exists()


def _resolve_public(plan: Plan, pins: list[Pin], uv: Uv) -> Stack:
    """Resolve, with the public release standing in for a local version that the index lacks."""
    while True:
        try:
            stack = _add_harness(plan, pins, _resolve_core(plan, pins, uv), uv)
            return _add_joined(plan, pins, stack, uv)
        except MissingReleaseError as error:
            missing = error.pin
            if "+" not in missing.version:
                raise
        public = Pin.parse(missing.line.replace(missing.version, missing.version.split("+")[0]))
        pins = [public if pin.name == missing.name and pin.version else pin for pin in pins]


def _resolve_core(plan: Plan, pins: list[Pin], uv: Uv) -> Stack:
    wanted = CORE + plan.include
    roots = [pin for pin in pins if pin.name in wanted]
    roots += [Pin(name, name) for name in ("trl", "torch", *plan.include)]
    limits = [pin for pin in pins if pin.name not in wanted]
    if uv.torch_backend and not any(
        pin.name == "torch" and (pin.version or pin.url) for pin in roots
    ):
        # PyTorch's own index may give no dates, so the default one chooses the version.
        dated = solve(plan.python, roots, limits, uv, plan.as_of, backend=False, refresh=True)
        roots.append(dated["torch"])
    found = _solve_core(plan, roots, limits, uv)
    if more := _addon_limits({name: pin.version for name, pin in found.items()}, pins):
        found = _solve_core(plan, [*roots, found["torch"]], limits + more, uv)
    if uv.prefer_cpu and (builds := cpu_build.pins_for(found, pins, plan.python, uv)):
        found = _solve_core(plan, [*roots, *builds], limits, uv)
    return _extended(Stack(plan.python, {}), found, pins, uv)


def _solve_core(plan: Plan, roots: list[Pin], limits: list[Pin], uv: Uv) -> dict[str, Pin]:
    try:
        return solve(plan.python, roots, limits, uv, plan.as_of, refresh=True)
    except UnresolvableError as error:
        exact = any(pin.name == "torch" and pin.version for pin in roots)
        if not (exact and any(name in str(error) for name in torch_addons.NAMES)):
            raise
    # An exact torch is exempt from the date, so the torchvision that goes with it must be too.
    undated = dict.fromkeys(torch_addons.NAMES, "false")
    return solve(plan.python, roots, limits, uv, plan.as_of, dates=undated)


def _addon_limits(packages: Mapping[str, str], pins: list[Pin]) -> list[Pin]:
    """Bounds for each add-on of torch that does not fit it, unless the user chose its version."""
    chosen = {pin.name for pin in pins if pin.line != pin.name}
    misfits = torch_addons.misfits(packages)
    return [Pin(name, name + bounds) for name, bounds in misfits.items() if name not in chosen]


def _add_harness(plan: Plan, pins: list[Pin], core: Stack, uv: Uv) -> Stack:
    settled = [Pin.parse(line) for line in uv.requirements(core).values()]
    users = [
        pin
        for pin in pins
        if pin.name not in core.packages and (pin.name != "pytest" or _allows_our_pytest(pin))
    ]
    floors = dict.fromkeys(_PYTEST_FAMILY, _PYTEST_DATE) if plan.pins_date < _PYTEST_DATE else {}
    # A Python newer than the pins has no wheels of their date.
    undated = dict.fromkeys([*_HARNESS, *_PYTEST_FAMILY, "pygments"], "false")

    def fit(wanted: Mapping[str, str], limits: list[Pin], dates: dict[str, str]) -> dict[str, Pin]:
        added = [Pin(name, name + wanted[name]) for name in wanted if name not in core.packages]
        # Compiling pillow is slow and needs headers. A wheel of another date is better.
        wheels = {pin.name for pin in added} - {pin.name for pin in limits if pin.url}
        roots = settled + added
        return solve(
            plan.python, roots, limits, uv, plan.pins_date, dates=dates, wheels_only=sorted(wheels)
        )

    with suppress(UnresolvableError, BuildError):
        return _extended(core, fit(_HARNESS | _OPTIONAL, users, floors), pins, uv)

    for limits, dates in ((users, floors), (users, undated), ([], undated)):
        try:
            found = fit(_HARNESS, limits, dates)
            break
        except UnresolvableError as error:
            reason = str(error)
    else:
        raise MachineError(f"The pins resolve, but leave no room for pytest {_PYTEST}. {reason}")
    wanted = dict(_HARNESS)
    for name, floor in _OPTIONAL.items():
        with suppress(UnresolvableError, BuildError):
            found = fit(wanted | {name: floor}, limits, dates)
            wanted[name] = floor
    return _extended(core, found, pins, uv)


def _add_joined(plan: Plan, pins: list[Pin], stack: Stack, uv: Uv) -> Stack:
    """The stack with deepspeed or bitsandbytes, which move no other package. A user's pin wins."""
    missing = [name for name in plan.joined if name not in stack.packages]
    if not missing:
        return stack
    settled = [Pin.parse(line) for line in uv.requirements(stack).values()]
    users = {pin.name: pin for pin in pins if pin.name not in stack.packages}
    roots = [users.pop(name, Pin(name, name)) for name in missing]
    # A range may be one that only a later release meets.
    dates = {pin.name: "false" for pin in roots if pin.line != pin.name}
    found = solve(
        plan.python, settled + roots, list(users.values()), uv, plan.pins_date, dates=dates
    )
    return _extended(stack, found, pins, uv)


def _allows_our_pytest(pin: Pin) -> bool:
    if pin.version:
        return Pin.parse(f"pytest>={_PYTEST}").allows(pin.version)
    return any(pin.allows(version) for version in ("7.4.4", "8.0", "8.4", "9.0", "99"))


def _extended(stack: Stack, found: Mapping[str, Pin], pins: list[Pin], uv: Uv) -> Stack:
    """The stack, with the packages in `found` that it lacks."""
    packages, origins = dict(stack.packages), dict(stack.sources)
    # As typed, since uv prints a URL without its credentials, and two may differ only in those.
    typed = {pin.name: pin for pin in pins if sources.is_download(pin.url)}
    for name in found.keys() - packages.keys():
        if found[name].url:
            packages[name], origins[name] = _identify(
                typed.get(name, found[name]), stack.python, uv
            )
        else:
            packages[name] = found[name].version
    return Stack(stack.python, dict(sorted(packages.items())), dict(sorted(origins.items())))


def _identify(pin: Pin, python: str, uv: Uv) -> tuple[str, str]:
    """The version and the source of a package at a URL. Only building it tells its version."""
    with uv.cache.writing(), tempfile.TemporaryDirectory(prefix="trl-compat-") as target:
        download = sources.is_download(pin.url)
        line = f"{pin.name} @ {pin.url if download else uv.with_credentials(pin.url)}"
        options = ("--target", target, "--python", uv.python(python), "--link-mode=copy")
        uv.install([line], *options, refresh=download)
        info = next(Path(target).glob("*.dist-info"))
        version = info.stem.rpartition("-")[2]
        if sources.commit(pin.url):
            return version, sources.public(pin.url)
        record = (info / "RECORD").read_text(encoding="utf-8")
        source = sources.of_local(pin.url) or sources.of_installed(pin.url, record)
        if download:
            uv.remember_download(source, pin.url)
        return version, source
