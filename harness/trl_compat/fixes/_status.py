"""What `apply` returns."""

from types import SimpleNamespace


class Status(SimpleNamespace):
    """What became of one fix. It changes if the fix stands down when its target is imported."""

    id: str
    applied: bool
    reason: str

    def __init__(self, id: str = "", applied: bool = False, reason: str = "") -> None:
        super().__init__(id=id, applied=applied, reason=reason)
