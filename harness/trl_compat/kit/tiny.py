"""The `tiny` fixture: all that a case builds its trainer from."""

from __future__ import annotations

import itertools
import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trl_compat.kit import data, models, trainers
from trl_compat.kit.builders import BUILDERS
from trl_compat.kit.cases import Case
from trl_compat.kit.job import Job
from trl_compat.kit.ranks import Ranks


class Tiny:
    tokenizer = staticmethod(models.tokenizer)
    llava_processor = staticmethod(models.llava_processor)

    def __init__(self, case: Case) -> None:
        self.case = case
        self.ranks = Ranks()
        self.fingerprint: dict[str, list[float]] = {}
        self._count = itertools.count()
        self._at_start: dict[int, Any] = {}

    def start(self, job: Job, fixes: Iterable[str]) -> None:
        """Called by the plugin, in the process that runs the case."""
        #: Shared by the ranks, and removed afterwards.
        self.folder = Path(job.folder)
        self.device = job.device
        self._fixes = set(fixes)
        self.ranks.join(self.folder, job.device)
        if self.case.threads > 1:
            import torch

            torch.set_num_threads(self.case.threads)

    def fixed(self) -> bool:
        """Whether this repro's fix is on, for what a right fix does and upstream need not."""
        return self.case.id in self._fixes

    def record(self, name: str, values: Iterable[Any]) -> None:
        """Add numbers to the result's fingerprint."""
        self.fingerprint[name] = [float(f"{float(value):.6g}") for value in values]

    def use_threads(self) -> None:
        """Do some parallel tensor work, as loading a model of real size does."""
        import torch

        torch.ones(1 << 20).add_(1)

    # Data

    def rows(self, count: int = 8, tokenizer: Any = None) -> list[dict[str, Any]]:
        """Rows in the form that the case's trainer reads."""
        return BUILDERS[self.case.trainer].rows(count, tokenizer or self.tokenizer())

    def dataset(self, rows: int | list[dict[str, Any]] = 8) -> Any:
        return data.dataset(self.rows(rows) if isinstance(rows, int) else rows)

    def reviews(self, *, ragged: bool = False) -> Any:
        return data.dataset(data.reviews(8, ragged=ragged))

    def pictured(self) -> Any:
        return data.pictured(4)

    # Models

    def model(self, tokenizer: Any = None, seed: int = 0) -> Any:
        return self._on_disk(models.language_model(tokenizer or self.tokenizer(), seed))

    def scorer(self, tokenizer: Any = None, seed: int = 1) -> Any:
        return self._on_disk(models.scorer(tokenizer or self.tokenizer(), seed))

    def llava(self) -> Any:
        return self._on_disk(models.llava(self.tokenizer()))

    def lora(self, **options: Any) -> Any:
        import peft

        task = "SEQ_CLS" if self.case.trainer == "reward" else "CAUSAL_LM"
        defaults = {"r": 2, "target_modules": ["q_proj", "v_proj"], "task_type": task}
        return peft.LoraConfig(**{**defaults, **options})

    def _on_disk(self, model: Any) -> Any:
        """Give a model a home, as a loaded one has: some trainers load their reference from it."""
        home = str(self.folder / f"rank-{self.ranks.mine}" / f"model-{next(self._count)}")
        model.save_pretrained(home)
        model.name_or_path = model.config._name_or_path = home
        return model.eval()

    # Trainers

    def takes(self, option: str) -> bool:
        return trainers.load(self.case.trainer).takes(option)

    def trainer(self, **options: Any) -> Any:
        """The case's trainer. An option that this stack does not take is an error."""
        import transformers

        api, builder = trainers.load(self.case.trainer), BUILDERS[self.case.trainer]
        transformers.set_seed(0)
        defaults = self._defaults()
        side = "left" if builder.generates else "right"
        tokenizer = options.get("tokenizer") or self.tokenizer(padding_side=side)
        defaults["tokenizer"] = tokenizer
        if "model" not in options:
            defaults["model"] = self.scorer(tokenizer) if builder.scores else self.model(tokenizer)
        if "train_dataset" not in options:
            count = 4 * max(2, self.ranks.count)
            defaults["train_dataset"] = self.dataset(self.rows(count, tokenizer))
        defaults.update(builder.defaults(self, {**defaults, **options}))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # They would fill the log's tail.
            trainer = api.build(options, defaults)
        self._check_placement(trainer)
        self._at_start[id(trainer)] = self.weights(self.policy(trainer))
        return trainer

    def _defaults(self) -> dict[str, Any]:
        on_cpu = self.device == "cpu"
        return {
            "output_dir": str(self.folder / f"output-{next(self._count)}"),
            "max_steps": 2,
            "max_length": 64,
            "per_device_train_batch_size": 2,
            "per_device_eval_batch_size": 2,
            "learning_rate": 0.01,
            "lr_scheduler_type": "constant",
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_strategy": "no",
            "report_to": [],
            "disable_tqdm": True,
            "use_cpu": on_cpu,
            "dataloader_pin_memory": not on_cpu,
            "ddp_backend": "gloo" if on_cpu and self.ranks.count > 1 else None,
            # Recent configs turn these on. A case that wants them asks.
            "bf16": False,
            "gradient_checkpointing": False,
        }

    def _check_placement(self, trainer: Any) -> None:
        """A result names its mode and device, so a trainer that ran elsewhere must not pass."""
        found = (trainer.accelerator.num_processes, trainer.accelerator.device.type)
        if found != (self.ranks.count, self.device):
            raise RuntimeError(
                f"The trainer has {found[0]} processes on {found[1]}, "
                f"but the case runs {self.ranks.count} on {self.device}."
            )

    def policy(self, trainer: Any) -> Any:
        """The model that is trained, outside DDP and PPO's pairing with a value model."""
        import torch

        model = trainer.model
        if isinstance(model, torch.nn.parallel.DistributedDataParallel):
            model = model.module
        return getattr(model, "policy", model)

    def weights(self, model: Any, without: str | None = None) -> Any:
        """A copy of a model's weights as one vector, less those whose name holds `without`."""
        import torch

        named = sorted(model.named_parameters())
        chosen = [weight for name, weight in named if without is None or without not in name]
        return torch.cat([weight.detach().cpu().double().flatten() for weight in chosen])

    def update(self, trainer: Any) -> Any:
        """How far the weights have moved since the trainer was built."""
        return self.weights(self.policy(trainer)) - self._at_start[id(trainer)]

    def weights_moved(self, trainer: Any) -> bool:
        update = self.update(trainer)
        return bool(update.isfinite().all() and update.abs().max() > 0)

    def logged(self, trainer: Any, name: str) -> list[Any]:
        return [entry[name] for entry in trainer.state.log_history if name in entry]

    def wandb_tables(self) -> list[Any]:
        """The tables that rank 0 has written to its offline wandb run."""
        self.ranks.wait()
        files = self.folder.glob("rank-0/wandb/offline-run-*/files/media/table/*.table.json")
        return [json.loads(file.read_text()) for file in files]

    def in_step(self, trainer: Any) -> bool:
        """Whether every rank holds the same weights."""
        first, *others = self.ranks.gather(self.weights(self.policy(trainer)))
        return all(first.equal(other) for other in others)

    def load(self, trainer: Any, folder: str | Path) -> Any:
        """What a trainer saved, loaded as a user would once every rank is done."""
        self.ranks.wait()
        return type(self.policy(trainer)).from_pretrained(str(folder))
