"""What one rehearsal of a job on one stack showed."""

from __future__ import annotations

from typing import Any

import msgspec

from trl_compat.model.evidence import Raised
from trl_compat.model.modes import SINGLE


class Row(msgspec.Struct, frozen=True):
    """One sequence as the model saw it, without padding."""

    ids: tuple[int, ...]
    #: For each token: whether the loss depends on it, and its text.
    learnt: tuple[bool, ...]
    text: tuple[str, ...]


class Sharding(msgspec.Struct, frozen=True):
    """The engine that a trainer really had, and how much each rank held."""

    mode: str
    #: `DeepSpeed ZeRO-3`, `FSDP2`.
    engine: str
    #: What that engine splits, and each rank's share of it.
    of: str
    shares: tuple[float, ...]

    @property
    def is_split(self) -> bool:
        """Padding, and weights that an engine leaves whole, add a little to each rank's part."""
        return len(self.shares) > 1 and sum(self.shares) <= 1.25


class Training(msgspec.Struct, frozen=True):
    """One call of a trainer's `train`."""

    #: trl's class, or else the job's own.
    trainer: str
    #: transformers' `model_type`.
    model: str = ""
    ranks: int = 1
    #: It generates the completions that it trains on.
    samples: bool = False
    #: False for a model that gives scores.
    predicts_tokens: bool = True
    #: As the job has them, without the rehearsal's own changes.
    settings: dict[str, Any] = {}
    set_by_job: tuple[str, ...] = ()
    #: The number of parameters of each dtype.
    trainable: dict[str, int] = {}
    frozen: dict[str, int] = {}
    #: The sum of the squares of all weights before training.
    start: float = 0.0
    bos: int | None = None
    eos: tuple[int, ...] = ()
    rows: tuple[Row, ...] = ()
    losses: tuple[float, ...] = ()
    eval_losses: tuple[float, ...] = ()
    #: For each update, the norm of the gradient before clipping.
    gradients: tuple[float, ...] = ()
    #: The norm of the change of all weights, and a few sums over it.
    update: float = 0.0
    weights: tuple[float, ...] = ()
    #: The one to resume from, if the trainer can.
    checkpoint: str = ""
    #: `sys.prefix` of the Python that trained.
    environment: str = ""
    sharding: Sharding | None = None
    #: What bitsandbytes has packed: `14 layers in 4-bit`.
    quantised: str = ""

    @property
    def mode(self) -> str:
        return self.sharding.mode if self.sharding else "ddp" if self.ranks > 1 else SINGLE

    @property
    def proof(self) -> str:
        """Sentences that say how it was sharded and quantised, if it was."""
        said = [f" Quantised: {self.quantised}."] * bool(self.quantised)
        if one := self.sharding:
            shares = " and ".join(f"{share:.0%}" for share in one.shares)
            holders = "the ranks held" if len(one.shares) > 1 else "the one rank held"
            said.insert(0, f" Under {one.engine}, {holders} {shares} of {one.of}.")
        return "".join(said)


class Crash(msgspec.Struct, frozen=True):
    #: One line.
    error: str
    #: The job's own file and line, if it has a part in it: `sft.py:8`.
    where: str = ""
    #: The exception, then its causes. Empty if the job hung or ended without one.
    chain: tuple[Raised, ...] = ()
    #: The end of the job's output.
    log: str = ""
    hangs: bool = False


class Rehearsal(msgspec.Struct):
    packages: dict[str, str]
    trainings: list[Training] = []
    #: By step: `run` is the job's own code. `evaluate`, `resume-own` and `resume-old` follow it.
    crashes: dict[str, Crash] = {}
    #: By whose checkpoint it was, `own` or `old`: as `Training.weights`, after resuming.
    resumed: dict[str, tuple[float, ...]] = {}
    #: The names of the files that the job wrote, outside its checkpoints.
    files: list[str] = []
    not_tested: list[str] = []
    #: Why there is no answer, if that is the rehearsal's fault or the machine's.
    unable: str = ""
    #: How many rows of each split the job was given.
    rows_loaded: int = 0
    seconds: float = 0.0
    #: The most bytes that one process held.
    memory: int = 0
    #: The features that were on (DeepSpeed, FSDP, quantisation), each with its control's options.
    uses: dict[str, dict[str, Any]] = {}
    #: Those that the job asked for and did not get, each with the reason.
    without: dict[str, str] = {}
    #: The packages, or the launcher, that were added for the job, and those that it still needs.
    added: list[str] = []
    needs: list[str] = []
    #: The rehearsal's own code raised an error.
    failed_itself: bool = False
    #: Files of weights that the job saved with empty tensors.
    saved_empty: list[str] = []

    @property
    def mode(self) -> str:
        """That in which it really ran. Empty if it failed before that was clear."""
        if self.trainings:
            return self.trainings[0].mode
        return next((how["mode"] for how in self.uses.values() if "mode" in how), "")
