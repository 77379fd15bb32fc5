"""Fixes stand down under a way of sharing the work in which they were never measured."""

import importlib
import sys
from types import SimpleNamespace

import pytest

from trl_compat import fixes
from trl_compat.fixes import FixWarning, ShapeError
from trl_compat.fixes._engine.strategy import unmeasured as strategy_of

pytestmark = [pytest.mark.usefixtures("library"), pytest.mark.filterwarnings("error")]
ID = "accumulation-divided-twice"
TRAINER = """
from transformers.training_args import TrainingArguments
class Trainer:
    def training_step(self): return self.accelerator.gradient_accumulation_steps
"""


@pytest.fixture
def trainer(site):
    """Of a made-up transformers that has what one fix patches. With the fix its step gives 1."""
    package = site.folder / "transformers"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "trainer.py").write_text(TRAINER)
    (package / "training_args.py").write_text("class TrainingArguments: deepspeed = fsdp = None")
    site.install("transformers", "5.3.0")
    module = importlib.import_module("transformers.trainer")
    built = module.Trainer()
    built.args = module.TrainingArguments()
    built.accelerator = SimpleNamespace(gradient_accumulation_steps=4)
    yield built
    for name in [name for name in sys.modules if name.partition(".")[0] == "transformers"]:
        del sys.modules[name]


def applied(**options):
    return next(s for s in fixes.apply(only=[ID], quiet=True, **options) if s.id == ID)


def accelerate_says(monkeypatch, kind, **more):
    shared = {"distributed_type": SimpleNamespace(name=kind), **more}
    state = SimpleNamespace(AcceleratorState=SimpleNamespace(_shared_state=shared))
    monkeypatch.setitem(sys.modules, "accelerate.state", state)


@pytest.mark.parametrize("kind", ["NO", "MULTI_CPU", "MULTI_GPU"])
def test_a_fix_holds_in_one_process_and_under_ddp(trainer, monkeypatch, kind):
    accelerate_says(monkeypatch, kind)
    monkeypatch.setenv("ACCELERATE_USE_DEEPSPEED", "false")

    assert (applied().applied, trainer.training_step()) == (True, 1)


@pytest.mark.parametrize(
    "show",
    [
        lambda trainer, _: setattr(trainer.args, "fsdp", ["full_shard"]),
        lambda _, patch: accelerate_says(patch, "FSDP"),
    ],
)
def test_a_fix_holds_under_the_engine_in_which_it_was_measured(trainer, monkeypatch, show):
    status = applied()
    show(trainer, monkeypatch)

    assert (trainer.training_step(), status.applied) == (1, True)
    assert strategy_of([trainer]) == "FSDP"


@pytest.mark.parametrize(
    ("strategy", "show"),
    [
        ("DeepSpeed", lambda _, patch: patch.setenv("ACCELERATE_USE_DEEPSPEED", "true")),
        ("DeepSpeed", lambda trainer, _: setattr(trainer.args, "deepspeed", "zero2.json")),
        ("DataParallel", lambda trainer, _: setattr(trainer.args, "_n_gpu", 2)),
        (
            "tensor or context parallelism",
            lambda _, patch: accelerate_says(
                patch, "MULTI_GPU", parallelism_config=SimpleNamespace(tp_size=2)
            ),
        ),
    ],
)
def test_a_fix_that_changes_numbers_stands_down_and_says_so(trainer, monkeypatch, strategy, show):
    status = applied()
    show(trainer, monkeypatch)

    with pytest.warns(FixWarning, match=f"never measured under {strategy}: {ID}"):
        assert trainer.training_step() == 4

    assert not status.applied
    assert strategy in status.reason
    assert trainer.training_step() == 4  # With no second warning.


def test_under_strict_it_raises(trainer):
    applied(strict=True)
    trainer.args.deepspeed = "zero2.json"

    with pytest.raises(ShapeError, match="never measured under DeepSpeed"):
        trainer.training_step()


def test_a_teams_own_fix_is_theirs_to_measure(own, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")

    fixes.apply(own=[own(numerics=True)], numerics=True, quiet=True)

    assert importlib.import_module("made_up").step(3) == 6
