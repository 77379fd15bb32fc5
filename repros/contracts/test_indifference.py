"""What should make no difference to a run makes none: to its update, or to what it logs."""

import dataclasses
import enum
import sys
import typing

from trl_compat.kit import (
    ALL,
    ONE_PROCESS,
    PLAIN_SGD,
    Option,
    Package,
    contract,
    invariants,
    since,
    trainers,
)
from trl_compat.kit.documented import Says
from trl_compat.kit.exemptions import EXEMPT
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.options.runs import Runs
from trl_compat.model.trainers import NAMES, OFFLINE

NOISE = 1e-5
THOROUGH = {"not_in": ONE_PROCESS, "thorough": True}
FOLDER = Says("model", r"\bstr\b", "a model given by its path")
LORA = [Package("peft"), Option("peft_config")]


def members(annotation):
    if isinstance(annotation, enum.EnumMeta):
        return list(annotation)
    return [member for part in typing.get_args(annotation) for member in members(part)]


def other_spellings(field, value):
    """The other ways to write a value that the option's type allows."""
    found = [member for member in members(field.type) if member.value == value]
    if isinstance(value, str) and field.is_a("list") and field.is_a("str"):
        found.append(value if isinstance(field.default, list) else [value])
    return found


@contract("value-spellings", trainers=NAMES, **THOROUGH)
def test_spellings(tiny):
    """A value gives one update as a member of its enum or as text, in a list or alone."""
    runs = Runs(tiny)
    fields = runs.catalogue.fields
    settings = runs.settings(lambda name: name in fields and fields[name].is_own)
    spelled = {s: other_spellings(fields[s.name], s.value) for s in settings}
    # One loss is enough to show that a list of one is read as its item.
    losses = [
        one for one in settings if one.name == "loss_type" and not members(fields[one.name].type)
    ]
    chosen = [one for one in settings if spelled[one] and one not in losses[1:]]
    if not chosen:
        raise UnsupportedError("no option of its config can be written in two ways")

    for setting in runs.working_alone(chosen):
        row = [*runs.catalogue.beside(setting.known.given), setting]
        for value in spelled[setting]:
            with runs.apart():
                trainer = runs.trainer(**{**runs.catalogue.options(row), setting.name: value})
                trainer.train()
                update = tiny.update(trainer)
            invariant = f"each spelling of {setting.name} gives the same update"
            invariants.close(invariant, update, runs.observe(row).update, NOISE)


@contract("seed-folder", trainers=NAMES, needs=[FOLDER], **THOROUGH)
def test_seed_with_a_folder(tiny):
    """With a language model given by its folder, the seed decides any weight that is added."""
    folder = tiny.model().name_or_path
    options = {"ref_model": None} if tiny.takes("ref_model") else {}
    if tiny.case.trainer == "reward" and not tiny.takes("model_init_kwargs"):
        raise UnsupportedError("it loads no model itself")
    ends = []
    for tiny.global_seed in (1, 2):
        trainer = tiny.train(tiny.trainer(model=folder, seed=7, **options, **PLAIN_SGD))
        ends.append(tiny.weights(tiny.policy(trainer)))

    invariants.close("the same seed gives the same run", *ends, NOISE)
    tiny.forget()


def marked(tiny):
    """A model that shows by its update whether it was left in evaluation mode."""
    import torch

    class Marked(torch.nn.Module):
        def forward(self, hidden):
            return hidden * 0.5 if self.training else hidden

    model = tiny.trainee()
    mlp = model.model.layers[0].mlp
    mlp.act_fn = torch.nn.Sequential(mlp.act_fn, Marked())
    return model


@contract("evaluating-between", trainers=OFFLINE, **THOROUGH, eval_strategy="steps", eval_steps=1)
@contract("saving-between", trainers=NAMES, **THOROUGH, save_strategy="steps", save_steps=1)
def test_pauses(tiny, **pause):
    """Evaluating or saving after each step changes neither the update nor the training logs."""
    more = {"eval_dataset": tiny.dataset(5)} if "eval_steps" in pause else {}
    paused, plain = (
        tiny.train(tiny.trainer(model=marked(tiny), max_steps=3, **options, **PLAIN_SGD))
        for options in ({**pause, **more}, {})
    )

    invariants.close("a pause leaves the update", tiny.update(paused), tiny.update(plain), NOISE)
    invariants.same_logs("a pause leaves the logs", *map(tiny.step_logs, (paused, plain)))
    tiny.forget()


@contract(
    "resume-lora",
    trainers=ALL,
    needs=LORA,
    exempt=EXEMPT["resuming"],
    needs_of=since("resuming", rloo="0.22"),
    **THOROUGH,
)
def test_resumes_with_lora(tiny):
    """A run with LoRA that is resumed ends as the unbroken one does."""
    options = {"max_steps": 3, "train_dataset": tiny.dataset(16), **PLAIN_SGD}
    options |= {"beta": 0.3} if tiny.takes("beta") else {}
    saving = {"save_strategy": "steps", "save_steps": 1}
    unbroken = tiny.train(tiny.trainer(peft_config=tiny.lora(), **saving, **options))
    resumed = tiny.trainer(peft_config=tiny.lora(), **options)

    resumed.train(resume_from_checkpoint=f"{unbroken.args.output_dir}/checkpoint-1")

    ends, should = tiny.update(resumed), tiny.update(unbroken)
    invariants.close("a resumed run ends with the same weights", ends, should, NOISE)
    tiny.forget()


def beside_plain(tiny, **options):
    return (tiny.train(tiny.trainer(**more, **PLAIN_SGD)) for more in (options, {}))


@contract("own-loss-keeps-logs", trainers=["sft"], needs=[Option("compute_loss_func")], **THOROUGH)
def test_own_loss_keeps_the_logs(tiny):
    """With a loss of the user's own, it still logs all that it logs otherwise."""
    own, plain = beside_plain(tiny, compute_loss_func=lambda output, *_, **__: output.logits.std())

    invariants.same_metrics("it logs the same metrics", *map(tiny.step_logs, (own, plain)))
    tiny.forget()


@contract("lora-keeps-logs", trainers=NAMES, needs=LORA, **THOROUGH)
def test_lora_keeps_the_logs(tiny):
    """With LoRA, it still logs all that it logs otherwise."""
    adapted, plain = beside_plain(tiny, peft_config=tiny.lora())

    invariants.same_metrics("it logs the same metrics", *map(tiny.step_logs, (adapted, plain)))
    tiny.forget()


@contract("subclass", trainers=NAMES, **THOROUGH)
def test_subclasses(tiny):
    """A subclass of the trainer and of its config, as teams write them, trains the same."""
    plain = tiny.train(tiny.trainer(**PLAIN_SGD))
    api = trainers.load(tiny.case.trainer)
    field = ("ours", int, dataclasses.field(default=0))
    config = dataclasses.make_dataclass("OurConfig", [field], bases=(api.config,))
    config.__module__ = __name__
    vars(sys.modules[__name__])["OurConfig"] = config  # A checkpoint pickles it.
    vars(api).update(trainer=type("OurTrainer", (api.trainer,), {}), config=config)
    vars(api).pop("_fields", None)

    ours = tiny.train(tiny.trainer(ours=3, save_strategy="steps", save_steps=2, **PLAIN_SGD))

    invariants.equal("it keeps a config's own options", getattr(ours.args, "ours", None), 3)
    invariants.close("a subclass gives the same update", *map(tiny.update, (ours, plain)), NOISE)
    tiny.forget()
