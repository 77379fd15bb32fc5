"""Trains with a row of settings, and observes what happens."""

from __future__ import annotations

import contextlib
import copy
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trl_compat.kit import data, invariants, spy
from trl_compat.kit.builders import PLAIN_SGD, own_loop
from trl_compat.kit.exemptions import EXEMPT
from trl_compat.kit.options import failures
from trl_compat.kit.options.fields import Catalogue, Setting
from trl_compat.kit.options.search import Row, Search, singles
from trl_compat.model.ranges import installed
from trl_compat.model.trainers import ONLINE

_REFUSED = "the trainer refuses them"
_TIMES = re.compile("time|per_second")
#: Statistics of the completions that are left, which are NaN on purpose where none is.
_OF_NOTHING = re.compile(r"clip_ratio/(low_min|high_max)$")


@dataclass(frozen=True)
class Observed:
    update: Any
    #: Without times.
    logs: list[dict[str, float]]
    #: The token ids of each forward pass, in training, sampling and evaluation.
    batches: list[Any]
    files: list[str]


class Runs:
    """The runs of one case."""

    def __init__(self, tiny: Any) -> None:
        self.tiny, self.name = tiny, tiny.case.trainer
        self.catalogue = Catalogue(self.name)
        self.evaluates = not own_loop(self.name) and self.name not in EXEMPT["evaluation"]
        self._seen: dict[tuple[Row, bool], Observed] = {}

    def settings(self, wanted: Any = lambda name: True) -> list[Setting]:
        """The settings that can run here, of the options that are `wanted`. Notes the others.

        A trainer that fails with no setting at all raises its error here.
        """
        try:
            self.observe((), evaluate=True)
        except Exception:
            self.evaluates = False
            self.observe(())
        untried = {name: why for name, why in self.catalogue.untried.items() if wanted(name)}
        chosen = [one for one in self.catalogue.settings if wanted(one.name)]
        lacks = {one: why for one in chosen if (why := self._lacks(one))}
        failures.note_untried(self.tiny, {**untried, **{str(s): why for s, why in lacks.items()}})
        return [one for one in chosen if one not in lacks]

    def _lacks(self, setting: Setting) -> str:
        if "eval" in setting.name and not self.evaluates:
            return "the trainer does not evaluate on this stack"
        if setting.known.needs_gpu and self.tiny.device == "cpu":
            return "they need a GPU"
        if setting.name == "peft_config" and not installed(["peft"]):
            return "peft is not installed"
        return ""

    def search(self, check: Any = None) -> Search:
        # A rank that went on alone after a failure would leave the others waiting.
        alone = self.tiny.ranks.count == 1
        return Search(check or (lambda row: self.observe(row, evaluate=True)), goes_on=alone)

    def working_alone(self, settings: Iterable[Setting], check: Any = None) -> list[Setting]:
        """Those that are quick and do not fail by themselves, which another contract reports."""
        settings, found = list(settings), self.search(check)
        untried = {str(one): "they start processes" for one in settings if one.known.slow}
        found.cover(singles(one for one in settings if not one.known.slow))
        for rows, why in (found.failed, "they fail alone"), (found.refused, _REFUSED):
            untried.update({str(one): why for row in rows if len(row) == 1 for one in row})
        failures.note_untried(self.tiny, untried)
        return [one for one in settings if str(one) not in untried]

    def finish(self, search: Search) -> None:
        refused = dict.fromkeys(map(failures.shown, search.refused), _REFUSED)
        failures.note_untried(self.tiny, refused)
        failures.raise_all(search.failed)

    def observe(self, row: Iterable[Setting], *, evaluate: bool = False) -> Observed:
        """Train, and demand finite losses, logs and weights."""
        row, evaluate = frozenset(row), evaluate and self.evaluates
        if (row, evaluate) not in self._seen:
            with self.apart():
                self._seen[row, evaluate] = self._train(row, evaluate)
        return self._seen[row, evaluate]

    def seen(self, row: Iterable[Setting]) -> Observed | None:
        """What a row gave without evaluation, if it has run and passed."""
        return self._seen.get((frozenset(row), False))

    def _train(self, row: Row, evaluate: bool) -> Observed:
        print("Trying", failures.shown(row) or "the defaults")
        options = self.catalogue.options(row)
        evaluate_first = options.pop("evaluate_first", False)
        trainer, batches = self.trainer(**options), []

        def see(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            ids = args[0] if args else kwargs.get("input_ids")
            batches.append(None if ids is None else ids.tolist())

        spy.body(self.tiny.policy(trainer)).register_forward_pre_hook(see, with_kwargs=True)
        if evaluate_first:
            trainer.evaluate()
        trainer.train()
        if evaluate:
            trainer.evaluate()
        folder = Path(trainer.args.output_dir)
        files = sorted(str(file.relative_to(folder)) for file in folder.rglob("*"))
        return Observed(self.tiny.update(trainer), self.finite_logs(trainer), batches, files)

    def finite_logs(self, trainer: Any) -> list[dict[str, float]]:
        logs = [
            {k: v for k, v in entry.items() if isinstance(v, float) and not _TIMES.search(k)}
            for entry in trainer.state.log_history
        ]
        # A run that ends before its first log has only the mean of its losses.
        losses = self.tiny.losses(trainer) or self.tiny.logged(trainer, "train_loss")
        moved = float(self.tiny.update(trainer).norm())
        finite = losses and all(map(math.isfinite, losses))
        invariants.holds("the loss is finite", finite, expected="numbers", observed=losses)
        finite = math.isfinite(moved)
        invariants.holds("the weights are finite", finite, expected="numbers", observed=moved)
        logs = [{k: v for k, v in entry.items() if not _OF_NOTHING.search(k)} for entry in logs]
        bad = {k: v for entry in logs for k, v in entry.items() if not math.isfinite(v)}
        invariants.holds("the logs are finite", not bad, expected="numbers", observed=bad)
        invariants.equal("the ranks hold the same weights", self.tiny.in_step(trainer), True)
        return logs

    def trainer(self, **options: Any) -> Any:
        """A trainer with two steps of four rows. It turns `model="folder"` and the like real."""
        tiny, options = self.tiny, copy.deepcopy(options)
        form, count = options.pop("train_dataset", ""), 12 * tiny.ranks.count
        rows = tiny.rows(count, chat=form == "conversational")
        if form == "completions":
            rows = [
                {key: row[key] for key in ("prompt", "completion")} for row in data.ratings(count)
            ]
        parts = {"train_dataset": tiny.dataset(rows), **PLAIN_SGD}
        parts.update(per_device_train_batch_size=4, per_device_eval_batch_size=4)
        if form == "streamed":
            parts["train_dataset"] = parts["train_dataset"].to_iterable_dataset()
            parts["accelerator_config"] = {"dispatch_batches": False}
        if self.evaluates:
            parts["eval_dataset"] = tiny.dataset(rows[: 4 * tiny.ranks.count])
        if options.get("peft_config"):
            options["peft_config"] = tiny.lora()
        from_folder = options.pop("model", "") == "folder"
        if self.name in ONLINE:
            parts["model"] = self.brief_model()
            if tiny.takes("ref_model") and "peft_config" not in options:
                parts["ref_model"] = self.brief_model()
        if from_folder:
            parts["model"] = (parts.get("model") or tiny.trainee()).name_or_path
        return tiny.trainer(**{**parts, **options})

    def brief_model(self) -> Any:
        """A model that often ends its completion, so that completions differ in length."""
        import torch

        model = self.tiny.model()
        with torch.no_grad():
            model.get_input_embeddings().weight[:, 0] = 0.6
            head = model.get_output_embeddings().weight
            head[:, 0] = 0.0
            head[model.config.eos_token_id, 0] = 1.0
        if self.tiny.ranks.mine == 0:
            model.save_pretrained(model.name_or_path)
        return model

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """Undo what a trainer leaves in the process, so that one row cannot affect the next."""
        from accelerate import state

        variables = dict(os.environ)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(variables)
            state.GradientState._reset_state()
            self.tiny.forget()
