"""Finds out whether a stack can run a sharded mode on this device at all, without trl."""

from __future__ import annotations

from pathlib import Path

from trl_compat.kit import data, engines
from trl_compat.kit.cases import Case
from trl_compat.kit.tiny import Tiny
from trl_compat.worker.request import Request


def train_without_trl(request: Request) -> None:
    """One step of transformers' own Trainer. If this fails, no case can tell anything of trl."""
    import transformers

    tiny = Tiny(Case("probe", "", Path(__file__)))
    tiny.start(request.folder, request.device, [])
    model = tiny.model()
    ids = tiny.tokenizer()(data.prompt(0))["input_ids"]
    rows = data.dataset([{"input_ids": ids, "labels": ids}] * 8)
    taken = transformers.TrainingArguments.__dataclass_fields__
    options = {name: value for name, value in tiny.defaults().items() if name in taken}
    options |= {"max_steps": 1, **tiny.engine_options()}
    trainer = transformers.Trainer(
        model, transformers.TrainingArguments(**options), train_dataset=rows
    )
    trainer.train()
    engines.prove(trainer, tiny.ranks)
