"""A trainer leaves alone what the user gave it, so that it can be saved or used again."""

import copy

from trl_compat.kit import ONE_PROCESS, Option, Package, contract, invariants, trainers
from trl_compat.kit.options import search
from trl_compat.kit.options.runs import Runs
from trl_compat.model.trainers import NAMES

#: What trainers set on purpose, with the reason.
ON_PURPOSE = {
    "use_cache": "The cache is of no use in training.",
    "remove_unused_columns": "Some trainers need the columns, and warn that they keep them.",
    "padding_free": "Some trainers warn that it is not available, and turn it off.",
}


def unaltered(name, needs=()):
    return contract(f"keeps-{name}", trainers=NAMES, needs=needs, not_in=ONE_PROCESS, thorough=True)


def same(what, after, before):
    names = sorted(name for name in {*after, *before} if name not in ON_PURPOSE)
    changed = [name for name in names if after.get(name) != before.get(name)]
    now, then = ({name: values.get(name) for name in changed} for values in (after, before))
    invariants.equal(f"it does not alter {what}", now, then)


def across_training(tiny, what, state, **options):
    before = copy.deepcopy(state())
    tiny.trainer(**options).train()
    same(what, state(), before)
    tiny.forget()


@unaltered("options")
def test_options(tiny):
    """The options that the user set keep their values."""
    runs, config = Runs(tiny), trainers.load(tiny.case.trainer).config
    fields = runs.catalogue.fields

    def keeps(row):
        options = runs.catalogue.options(row)
        with runs.apart():
            trainer = runs.trainer(**options)
            trainer.train()
        # A config may put a value into another form, so a new one says what to expect.
        base = {"output_dir": "out", "use_cpu": True, "bf16": False}
        fresh = config(**{**{n: v for n, v in base.items() if n in fields}, **options})
        now, then = ({n: getattr(one, n) for n in options} for one in (trainer.args, fresh))
        same("the config", now, then)

    # The trainer's own, without those that select one of many losses or start processes.
    settings = runs.settings(lambda name: name in fields and fields[name].is_own)
    found = runs.search(keeps)
    found.cover(search.singles(runs.working_alone(s for s in settings if s.name != "loss_type")))

    runs.finish(found)


@unaltered("general-options")
def test_general_options(tiny):
    """The options that any Trainer has keep the values that the user set."""
    given = {
        "run_name": "ours",
        "output_dir": str(tiny.folder / "ours"),
        "seed": 5,
        "data_seed": 6,
        "learning_rate": 0.02,
        "weight_decay": 0.01,
        "max_grad_norm": 0.5,
        "adam_epsilon": 1e-7,
        "save_total_limit": 3,
        "hub_model_id": "ours/model",
        "dataloader_drop_last": True,
    }

    trainer = tiny.train(tiny.trainer(**given))

    same("the config", {name: getattr(trainer.args, name) for name in given}, given)
    tiny.forget()


@unaltered("dataset")
def test_dataset(tiny):
    """The dataset keeps its rows, columns and format."""
    rows = [{**row, "extra": number} for number, row in enumerate(tiny.rows())]
    dataset = tiny.dataset(rows)

    def state():
        return {"rows": dataset.to_list(), "format": dataset.format}

    across_training(tiny, "the dataset", state, train_dataset=dataset)


@unaltered("tokenizer")
def test_tokenizer(tiny):
    """A tokenizer that has all its special tokens keeps its settings."""
    tokenizer = tiny.tokenizer(padding_side="right")
    names = ("padding_side", "truncation_side", "model_max_length", "chat_template")

    def state():
        settings = {name: getattr(tokenizer, name) for name in names}
        return {**settings, **tokenizer.special_tokens_map, "words": tokenizer.get_vocab()}

    across_training(tiny, "the tokenizer", state, tokenizer=tokenizer)


@unaltered("model-config")
def test_model_config(tiny):
    """The model keeps its config and its settings for generation, which are saved with it."""
    model = tiny.trainee()
    generation = getattr(model, "generation_config", None)
    if generation is not None:
        generation.update(do_sample=True, temperature=0.3, top_k=7)

    def state():
        now = getattr(model, "generation_config", None)
        sampling = {f"generation {k}": v for k, v in (now.to_dict() if now else {}).items()}
        return {**model.config.to_dict(), **sampling}

    across_training(tiny, "the model's config", state, model=model)


@unaltered("model-kwargs", [Option("model_init_kwargs")])
def test_model_init_kwargs(tiny):
    """The dict of `model_init_kwargs` keeps its items."""
    given = {"attn_implementation": "eager", "rms_norm_eps": 0.01}
    folder = tiny.trainee().name_or_path

    across_training(tiny, "model_init_kwargs", lambda: given, model=folder, model_init_kwargs=given)


@unaltered("containers")
def test_containers(tiny):
    """The other lists and dicts that it is given keep their items."""
    import transformers

    given = {
        "callbacks": [transformers.TrainerCallback()],
        "generation_kwargs": {"min_new_tokens": 2},
        "chat_template_kwargs": {"unused": 1},
        "dataset_kwargs": {"skip_prepare_dataset": False},
        "eval_dataset": {"one": tiny.dataset(4)},
    }
    if "reward_funcs" in trainers.load(tiny.case.trainer).options:
        # Models, since a trainer replaces a name in this list with the model that it loads.
        given.update(reward_model=[tiny.scorer()], reward_tokenizer=[tiny.tokenizer()])
    if tiny.case.trainer not in ("sft", "grpo"):
        del given["eval_dataset"]  # Not all take a dict of them.
    if tiny.case.trainer == "gkd":
        del given["dataset_kwargs"]  # It must turn off the preparation that it inherits.
    given = {name: value for name, value in given.items() if tiny.takes(name)}

    def state():
        return {name: repr(value) for name, value in given.items()}

    across_training(tiny, "a list or a dict", state, **given)


@unaltered("peft-config", [Package("peft"), Option("peft_config")])
def test_peft_config(tiny):
    """The LoRA config keeps its settings."""
    config = tiny.lora()
    # peft itself notes the base model, and adds a scorer's head to `modules_to_save`.
    by_peft = ("base_model_name_or_path", "modules_to_save")

    def state():
        return {name: value for name, value in config.to_dict().items() if name not in by_peft}

    across_training(tiny, "the LoRA config", state, peft_config=config)
