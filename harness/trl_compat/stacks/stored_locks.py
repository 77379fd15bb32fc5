"""A cache of resolved stacks, so that a repeated run needs neither uv nor the network."""

from __future__ import annotations

import platform
import sys
from collections.abc import Collection

import msgspec

from trl_compat.errors import UnresolvableError
from trl_compat.files.cache import write_atomically
from trl_compat.index import sources
from trl_compat.model.stack import Plan, Stack, digest
from trl_compat.stacks.uv import Uv

#: Raise this when the same plan would resolve to another stack.
_METHOD = 1


def read(plan: Plan, uv: Uv, urls: Collection[str]) -> Stack | None:
    """The kept stack, unless one of the pinned `urls` may have changed since."""
    if not uv.cache.owns("locks"):
        return None
    try:
        content = (uv.cache.root / "locks" / _name(plan, uv)).read_bytes()
        answer: Stack | str = msgspec.json.decode(content, type=Stack | str)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    if isinstance(answer, str):
        raise UnresolvableError(answer)
    pinned = {sources.public(url) for url in urls}
    return answer if all(_holds(source, pinned) for source in answer.sources.values()) else None


def write(plan: Plan, uv: Uv, answer: Stack | str) -> None:
    """Keep a stack, or the reason why there is none."""
    with uv.cache.writing(), uv.cache.using("locks") as folder:
        write_atomically(folder / _name(plan, uv), msgspec.json.encode(answer))


def _holds(source: str, pinned: Collection[str]) -> bool:
    if sources.commit(source):
        # A branch or a tag can move, and only the network can tell whether it has.
        return source in pinned
    return sources.of_local(sources.location(source)) == source


def _name(plan: Plan, uv: Uv) -> str:
    # The C library decides which wheels fit, and one cache may serve a whole cluster.
    machine = (sys.platform, platform.machine(), platform.libc_ver())
    build = "cpu, if offered" if uv.prefer_cpu else uv.torch_backend
    return f"{digest(_METHOD, plan.id, machine, build, uv.index_id)}.json"
