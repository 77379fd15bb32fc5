"""The `tiny` fixture: all that a case builds its trainer from."""

from __future__ import annotations

import itertools
import json
import math
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from trl_compat.fixes import Status
from trl_compat.kit import data, engines, invariants, models, trainers, vision
from trl_compat.kit.builders import BUILDERS, Rows, own_loop
from trl_compat.kit.cases import Case
from trl_compat.kit.ranks import Ranks
from trl_compat.kit.spy import Row, Spy
from trl_compat.model.families import FAMILIES


class _Built(NamedTuple):
    trainer: Any
    first_weights: Any
    spy: Spy


class Tiny:
    tokenizer = staticmethod(models.tokenizer)
    llava_processor = staticmethod(models.llava_processor)

    def __init__(self, case: Case) -> None:
        self.case = case
        #: What the global generators are set to before each trainer is built.
        self.global_seed = 0
        #: What the case could not try on this stack. A passing result gives it as its reason.
        self.untried: list[str] = []
        self._recorded: dict[str, list[float]] = {}
        self._count = itertools.count()
        #: By `id`, since some trainers cannot be hashed.
        self._built: dict[int, _Built] = {}

    def start(self, folder: str, device: str, fixes: Iterable[Status]) -> None:
        """Called by the plugin, in the process that runs the case."""
        #: Shared by the ranks, and removed afterwards.
        self.folder = Path(folder)
        self.device = device
        self._fixes = list(fixes)
        if device == "cpu":
            # Under gloo accelerate would call it `cpu:0`, a device that `torch.load` does not know.
            # No run could resume, for a reason that never troubles the GPUs that gloo stands for.
            os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
            engines.import_deepspeed_on_cpu()
        else:
            # Cases have no network, so `hub-kernels-offline` would stop those that load a model,
            # though it spares any job that can reach the Hub.
            os.environ["USE_HUB_KERNELS"] = "NO"
        self.ranks = Ranks(self.folder, device)
        if self.case.threads > 1:
            import torch

            torch.set_num_threads(self.case.threads)

    def fixed(self) -> bool:
        """Whether this repro's fix is on, for what a right fix does and upstream need not."""
        return any(fix.id == self.case.id and fix.applied for fix in self._fixes)

    def record(self, name: str, values: Iterable[Any]) -> None:
        """Add numbers to the result's fingerprint."""
        self._recorded[name] = [float(f"{float(value):.6g}") for value in values]

    def fingerprint(self) -> dict[str, list[float]]:
        """For a contract: what its first trainer was fed and computed, and what it recorded."""
        if self._built and self.case.signature is None:
            trainer, _, spy = next(iter(self._built.values()))
            self.record("token_ids", min((row.ids for row in spy.rows()), default=()))
            self.record("losses", self.losses(trainer)[:4])
            self.record("eval_losses", self.logged(trainer, "eval_loss"))
            self.record("update_norm", [self.update(trainer).norm()])
        return {name: values for name, values in self._recorded.items() if values}

    def forget(self) -> None:
        """Drop the trainers built so far, which then leave no fingerprint."""
        self._built.clear()

    def finish(self) -> None:
        """Called by the plugin, once the case has passed."""
        for built in self._built.values():
            if built.trainer.state.global_step:
                engines.prove(built.trainer, self.ranks)
        self.ranks.wait()

    def use_threads(self) -> None:
        """Do some parallel tensor work, as loading a model of real size does."""
        import torch

        torch.ones(1 << 20).add_(1)

    # Data

    def rows(self, count: int = 8, tokenizer: Any = None, *, chat: bool = False) -> Rows:
        """Rows in the form that the case's trainer reads, as plain text or as conversations."""
        rows = BUILDERS[self.case.trainer].rows(count, tokenizer or self.tokenizer())
        return [data.as_chat(row) for row in rows] if chat else rows

    def dataset(self, rows: int | Rows = 8) -> Any:
        return data.dataset(self.rows(rows) if isinstance(rows, int) else rows)

    def reviews(self, *, ragged: bool = False) -> Any:
        return data.dataset(data.reviews(8, ragged=ragged))

    def pictured(self) -> Any:
        return data.pictured(2)

    # Models

    @engines.outside_zero3()
    def model(self, tokenizer: Any = None, seed: int = 0) -> Any:
        build = vision.model if FAMILIES[self.case.family].sees_images else models.language_model
        return self._on_disk(build(tokenizer or self.tokenizer(), seed, self.case.family))

    @engines.outside_zero3()
    def scorer(self, tokenizer: Any = None, seed: int = 1) -> Any:
        return self._on_disk(models.scorer(tokenizer or self.tokenizer(), seed, self.case.family))

    def trainee(self, tokenizer: Any = None) -> Any:
        """The kind of model that the case's trainer trains."""
        builder, tokenizer = BUILDERS[self.case.trainer], tokenizer or self.tokenizer()
        if builder.labels_tokens:
            return self._on_disk(models.token_labeller(tokenizer, self.case.family))
        return self.scorer(tokenizer) if builder.scores else self.model(tokenizer)

    def scorer_of(self, word: str) -> Any:
        """A reward model that likes a text the more, the more of it is this word."""
        return self._on_disk(models.scorer_of(word, self.tokenizer()))

    @engines.outside_zero3()
    def llava(self) -> Any:
        return self._on_disk(models.llava(self.tokenizer()))

    def lora(self, **options: Any) -> Any:
        import peft

        task = {"reward": "SEQ_CLS", "prm": "TOKEN_CLS"}.get(self.case.trainer, "CAUSAL_LM")
        targets = list(FAMILIES[self.case.family].lora_targets)
        defaults = {"r": 2, "target_modules": targets, "task_type": task}
        return peft.LoraConfig(**{**defaults, **options})

    def _on_disk(self, model: Any) -> Any:
        """Give a model a home, as a loaded one has: some trainers load their reference from it."""
        home = str(self.folder / f"model-{next(self._count)}")
        if self.ranks.mine == 0:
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
        transformers.set_seed(self.global_seed)
        defaults = self.defaults()
        side = "left" if self.case.trainer in trainers.ALL_ONLINE else "right"
        tokenizer = options.get("tokenizer") or self.tokenizer(padding_side=side)
        defaults["tokenizer"] = tokenizer
        if "model" not in options:
            defaults["model"] = self.trainee(tokenizer)
        if "train_dataset" not in options:
            count = 4 * max(2, self.ranks.count)
            defaults["train_dataset"] = self.dataset(self.rows(count, tokenizer))
        defaults.update(builder.defaults(self, {**defaults, **options}))
        defaults.update(self.engine_options())
        if "accelerator_config" in options.keys() & defaults.keys():
            options["accelerator_config"] = (
                defaults["accelerator_config"] | options["accelerator_config"]
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # They would fill the log's tail.
            trainer = api.build(options, defaults)
        self._check_placement(trainer)
        policy = models.with_fixed_adapters(self.policy(trainer))
        self._built[id(trainer)] = _Built(trainer, self.weights(policy), Spy(policy))
        return trainer

    def train(self, trainer: Any) -> Any:
        """Train, and hold the trainer to what any run must do."""
        trainer.train()
        losses, moved = self.losses(trainer), float(self.update(trainer).norm())
        finite = losses and all(map(math.isfinite, losses))
        invariants.holds("the loss is finite", finite, expected="numbers", observed=losses)
        invariants.holds("the weights move", 0 < moved < math.inf, expected="> 0", observed=moved)
        first, *others = self.ranks.gather(self.weights(self.policy(trainer)))
        for other in others:
            invariants.close("the ranks hold the same weights", other, first, 0)
        return trainer

    @property
    def samples_a_prompt(self) -> int:
        """How many places in a batch each row of the dataset takes."""
        return 2 if self.takes("num_generations") and not own_loop(self.case.trainer) else 1

    def engine_options(self) -> dict[str, Any]:
        """The options that turn on the engine of a sharded mode, for one trainer."""
        self.ranks.wait()  # Also for the models that rank 0 has saved.
        # A trainer with its own loop crashes on `deepspeed=`, and takes only a launcher's config.
        file = self.folder / f"deepspeed-{self.ranks.mine}.json"
        return engines.options(self.device, file if own_loop(self.case.trainer) else None)

    def defaults(self) -> dict[str, Any]:
        """The options of any trainer that a case does not set."""
        import accelerate

        on_cpu = self.device == "cpu"
        # These find gloo by themselves, and do not distribute a run on CPU whose backend is named.
        # See accelerate's pull request 2670.
        unnamed = accelerate.__version__ in ("0.29.0", "0.29.1", "0.29.2")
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
            "ddp_backend": "gloo" if on_cpu and self.ranks.count > 1 and not unnamed else None,
            # Recent configs turn these on. A case that wants them asks.
            "bf16": False,
            "gradient_checkpointing": False,
        }

    def _check_placement(self, trainer: Any) -> None:
        """A result names its mode and device, so a trainer that ran elsewhere must not pass."""
        accelerator = trainer.accelerator
        together = accelerator.num_processes if accelerator.use_distributed else 1
        found = (together, accelerator.device.type)
        if found != (self.ranks.count, self.device) or trainer.args.n_gpu > 1:
            raise RuntimeError(
                f"The trainer has {found[0]} processes on {found[1]}, "
                f"but the case runs {self.ranks.count} on {self.device}."
            )
        if engines.mode() and not engines.is_on(trainer):
            kind = accelerator.distributed_type.name
            raise RuntimeError(f"The trainer runs as {kind}, and not in {engines.mode()} mode.")

    def policy(self, trainer: Any) -> Any:
        """The model that is trained, outside DDP and PPO's pairing with a value model."""
        import torch

        model = trainer.model
        if isinstance(model, torch.nn.parallel.DistributedDataParallel) or engines.wraps(model):
            model = model.module
        return getattr(model, "policy", model)

    def reference(self, trainer: Any) -> Any:
        return (
            trainer.ref_policy if getattr(trainer, "ref_model", None) is None else trainer.ref_model
        )

    def outputs(self, model: Any) -> Any:
        """A model's logits for one fixed text."""
        import torch

        ids = torch.tensor([self.tokenizer()(data.texts(2)[1]["text"])["input_ids"]])
        with torch.no_grad():
            return model.eval()(input_ids=ids.to(model.device)).logits.cpu()

    def weights(self, model: Any, without: tuple[str, ...] = ()) -> Any:
        """A model's weights as one vector, less those whose name holds any of `without`."""
        import torch

        named = engines.whole_weights(model).items()
        chosen = [weight for name, weight in named if not any(part in name for part in without)]
        return torch.cat([weight.double().flatten() for weight in chosen])

    def update(self, trainer: Any) -> Any:
        """How far the weights have moved since the trainer was built."""
        return self.weights(self.policy(trainer)) - self._built[id(trainer)].first_weights

    def weights_moved(self, trainer: Any) -> bool:
        update = self.update(trainer)
        return bool(update.isfinite().all() and update.abs().max() > 0)

    def logged(self, trainer: Any, name: str) -> list[Any]:
        return [entry[name] for entry in trainer.state.log_history if name in entry]

    def losses(self, trainer: Any) -> list[float]:
        return self.logged(trainer, self._loss_name)

    @property
    def _loss_name(self) -> str:
        return "loss/policy_avg" if own_loop(self.case.trainer) else "loss"

    def step_logs(self, trainer: Any) -> list[dict[str, float]]:
        """What it logged for each step of training, without times."""
        return [
            # A reward model is logged by the name of its folder, which has a number.
            {
                re.sub(r"model-\d+", "model", name): value
                for name, value in entry.items()
                if not re.search("time|per_second|^eps$", name)
            }
            for entry in trainer.state.log_history
            if self._loss_name in entry
        ]

    def fed(self, trainer: Any) -> list[Row]:
        """Each row that the model has been trained on so far, in order."""
        rows = self._built[id(trainer)].spy.rows()
        invariants.holds("it learns from token ids", rows, expected="some rows", observed="none")
        return rows

    def wandb_tables(self) -> list[Any]:
        """The tables that rank 0 has written to its offline wandb run."""
        self.ranks.wait()
        files = self.folder.glob("rank-0/wandb/offline-run-*/files/media/table/**/*.table.json")
        return [json.loads(file.read_text()) for file in files]

    def in_step(self, trainer: Any) -> bool:
        """Whether every rank holds the same weights."""
        first, *others = self.ranks.gather(self.weights(self.policy(trainer)))
        return all(first.equal(other) for other in others)

    def load(self, trainer: Any, folder: str | Path) -> Any:
        """What a trainer saved, loaded as a user would once every rank is done."""
        self.ranks.wait()
        engines.forget_zero3()
        policy = self.policy(trainer)
        if not hasattr(policy, "peft_config"):
            return engines.plain_class(policy).from_pretrained(
                str(folder), attn_implementation="eager"
            )
        return engines.plain_class(policy).from_pretrained(self.trainee(), str(folder))
