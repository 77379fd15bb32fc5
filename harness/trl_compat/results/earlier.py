"""Looks up the earlier outcomes of the same case on the same stack."""

from __future__ import annotations

from collections import defaultdict

from trl_compat.model.outcomes import NO_ANSWER, Outcome
from trl_compat.model.stack import Stack, digest
from trl_compat.results.record import Result, Results, StackInfo

#: What a CUDA build of torch brings along, and a CPU build does not.
_FOR_CUDA = ("nvidia-", "cuda-", "triton")


#: The case, mode, device, variant and number of ranks.
_Place = tuple[str, str, str, str, int]


class EarlierResults:
    """An earlier result matches in case, mode, device, ranks and variant, on an equal stack."""

    def __init__(self, earlier: Results) -> None:
        identities = {id: _identity(i.stack) for id, i in earlier.stacks.items() if i.stack}
        self._earlier: dict[str, list[tuple[_Place, Outcome]]] = defaultdict(list)
        # Equal entries are stored once, and no result is kept: the published ones take over 100 MB.
        distinct: dict[tuple[_Place, Outcome], tuple[_Place, Outcome]] = {}
        for result in earlier.results:
            if result.outcome not in NO_ANSWER and result.stack in identities:
                entry = (_place(result), result.outcome)
                self._earlier[identities[result.stack]].append(distinct.setdefault(entry, entry))
        #: A cache by `id(stack)`. It keeps the stack alive, so that the id is not reused.
        self._by_stack: dict[int, tuple[Stack, dict[_Place, list[Outcome]]]] = {}

    def outcomes(self, result: Result, info: StackInfo) -> list[Outcome]:
        if info.stack is None or result.outcome in NO_ANSWER:
            return []
        if id(info.stack) not in self._by_stack:
            found: dict[_Place, list[Outcome]] = defaultdict(list)
            for place, outcome in self._earlier.get(_identity(info.stack), ()):
                found[place].append(outcome)
            self._by_stack[id(info.stack)] = (info.stack, found)
        return self._by_stack[id(info.stack)][1].get(_place(result), [])


def _place(result: Result) -> _Place:
    return (result.case, result.mode, result.device, result.variant, result.ranks)


def _identity(stack: Stack) -> str:
    """Equal for locks that differ only in torch's build, or in Python's patch release."""
    packages = {
        name: version.partition("+")[0]
        for name, version in stack.packages.items()
        if not name.startswith(_FOR_CUDA)
    }
    return digest(stack.python.split(".")[:2], packages, stack.sources)
