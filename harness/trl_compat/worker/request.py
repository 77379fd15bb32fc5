"""One attempt at a case, as it is handed to a process of a stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

#: How an unsupervised process exits if it never got to its case. A pass is 0, and a failure 1.
NOT_RUN = 3
#: What a warm parent sends in place of its rank if importing the stack read one of torchrun's
#: variables. Its forks could then differ from ranks that torchrun started.
NEEDS_TORCHRUN = 255


@dataclass(frozen=True)
class Request:
    case: str
    #: An empty folder that the ranks share.
    folder: str
    variant: str = "stock"
    device: str = "cpu"
    #: Run it without the trigger.
    control: bool = False
    #: Folders of the user's own fixes. None means those that were copied into the stack.
    fixes: Sequence[str] | None = None
    #: An earlier attempt used these GPUs. Checking again would cost a second CUDA context.
    cuda_works: bool = False
    mode: str = ""
    #: In place of the case, try whether the mode's engine runs at all.
    probe: bool = False
    ranks: int = 1
    #: Which of them this process is to be. None if torchrun has told it, or there is only one.
    rank: int | None = None
