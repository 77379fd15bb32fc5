"""What a repro or a contract is written with. It runs inside a stack.

Importing this package, or a file of cases, imports no training library: the host reads the same
declarations to plan a run.
"""

from trl_compat.kit import invariants
from trl_compat.kit.builders import PLAIN_SGD
from trl_compat.kit.cases import ONE_PROCESS, SHARDED_ONLY, NoControl, contract, repro
from trl_compat.kit.needs import Option, Package, Versions, Without, since
from trl_compat.kit.signatures import Dies, Hangs, Raises, Violates
from trl_compat.kit.trainers import ALL, ALL_OFFLINE, ALL_ONLINE, OFFLINE, ONLINE

__all__ = [
    "ALL",
    "ALL_OFFLINE",
    "ALL_ONLINE",
    "OFFLINE",
    "ONE_PROCESS",
    "ONLINE",
    "PLAIN_SGD",
    "SHARDED_ONLY",
    "Dies",
    "Hangs",
    "NoControl",
    "Option",
    "Package",
    "Raises",
    "Versions",
    "Violates",
    "Without",
    "contract",
    "invariants",
    "repro",
    "since",
]
