"""What a trainer is given does what its documentation says, and is not altered unasked."""

import copy

from trl_compat.kit import ONE_PROCESS, PLAIN_SGD, Option, Package, contract, invariants, trainers
from trl_compat.kit.builders import own_loop
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.options.fields import fields_of
from trl_compat.model.trainers import NAMES, OFFLINE, ONLINE

NOISE = 1e-5
SAMPLING = {"temperature": 0.7, "top_p": 0.8, "top_k": 9, "min_p": 0.05, "repetition_penalty": 1.2}


class TrainersLoop:
    def unmet(self, trainer):
        return "it has a loop of its own, which does not read this" if own_loop(trainer) else ""


def of_arguments(name, *needs, of=NAMES, **arguments):
    needs = [Option(need) if isinstance(need, str) else need for need in needs]
    return contract(name, trainers=of, needs=needs, not_in=ONE_PROCESS, thorough=True, **arguments)


@of_arguments("sampling", of=ONLINE)
@of_arguments("sampling-over-model", of=ONLINE, shipped=True)
@of_arguments("sampling-kwargs", "generation_kwargs", of=ONLINE, as_kwargs=True)
def test_sampling(tiny, shipped=False, as_kwargs=False):
    """`generate` samples with the given settings, whatever the model's own say."""
    given = {name: value for name, value in SAMPLING.items() if tiny.takes(name)}
    model, options = tiny.model(), dict(given)
    if shipped:
        model.generation_config.update(do_sample=True, **{n: 2 * v for n, v in given.items()})
        model.generation_config.top_p = 0.3
    if as_kwargs:
        options["generation_kwargs"] = {"top_k": 4, "temperature": 1.5, "suppress_tokens": [5, 6]}
        given.update(options["generation_kwargs"])
    trainer = tiny.trainer(model=model, max_steps=1, max_new_tokens=5, **options)
    used, prepare = [], model._get_logits_processor

    def see(*args, **kwargs):
        """By now `generate` has merged its arguments with the model's settings."""
        used.append(copy.deepcopy(kwargs.get("generation_config") or args[0]))
        return prepare(*args, **kwargs)

    model._get_logits_processor = see
    trainer.train()

    invariants.holds("it samples with `generate`", used, expected="a call", observed="none")
    given.update(do_sample=True, max_new_tokens=5)
    seen = {name: getattr(used[0], name) for name in given}
    seen["temperature"] = round(seen["temperature"], 5)  # PPO adds a little, to keep it above 0.
    invariants.equal("the trainer's settings decide what is sampled", seen, given)
    tiny.forget()


@of_arguments("model-kwargs", "model_init_kwargs")
@of_arguments("model-kwargs-dtype", "model_init_kwargs", dtype=True)
def test_model_init_kwargs(tiny, dtype=False):
    """`model_init_kwargs` reach the model and its reference, and can be used again."""
    import torch
    import trl

    name = "dtype" if "dtype" in fields_of(trl.ModelConfig) else "torch_dtype"
    given = {name: "bfloat16"} if dtype else {"rms_norm_eps": 0.01}
    options = {"model": tiny.trainee().name_or_path, "model_init_kwargs": dict(given)}
    if tiny.takes("ref_model"):
        options["ref_model"] = None
    if tiny.takes("beta"):
        options["beta"] = 0.1

    for _ in range(2):
        trainer = tiny.trainer(**options)
        for model in filter(None, [tiny.policy(trainer), getattr(trainer, "ref_model", None)]):
            seen = model.dtype if dtype else model.config.rms_norm_eps
            wanted = torch.bfloat16 if dtype else 0.01
            invariants.equal("model_init_kwargs reach the model", seen, wanted)
    trainer.train()
    trainer.args.to_json_string()
    tiny.forget()


@of_arguments("dropout", "disable_dropout")
@of_arguments("dropout-lora", "disable_dropout", "peft_config", Package("peft"), lora=True)
def test_disable_dropout(tiny, lora=False):
    """With `disable_dropout` the update is that of a model with no dropout, and otherwise not."""
    import torch

    def update(share, disable):
        model, options = tiny.trainee(), {}
        if lora:
            options["peft_config"] = tiny.lora(lora_dropout=share)
        else:
            mlp = model.model.layers[0].mlp
            mlp.act_fn = torch.nn.Sequential(mlp.act_fn, torch.nn.Dropout(share))
        trainer = tiny.trainer(model=model, disable_dropout=disable, **PLAIN_SGD, **options)
        return tiny.update(tiny.train(trainer))

    without = update(0.0, True)
    invariants.close("disable_dropout turns dropout off", update(0.5, True), without, NOISE)
    differs = bool((update(0.5, False) - without).norm() > NOISE * without.norm())
    invariants.equal("dropout stays on unless it is disabled", differs, True)
    tiny.forget()


@of_arguments("reference-sync", "sync_ref_model")
def test_sync_ref_model(tiny):
    """Every so many steps, the reference moves the given share of the way to the model."""
    syncing = {"sync_ref_model": True, "ref_model_sync_steps": 2, "ref_model_mixup_alpha": 0.25}
    trainer = tiny.trainer(beta=0.1, max_steps=3, **syncing, **PLAIN_SGD)
    start, updates = tiny.weights(tiny.reference(trainer)), []
    trainer.add_callback(
        callback(on_step_end=lambda *_, **__: updates.append(tiny.update(trainer)))
    )

    tiny.train(trainer)

    moved = tiny.weights(tiny.reference(trainer)) - start
    invariants.close("the reference follows the model", moved, 0.25 * updates[1], 1e-3)
    tiny.forget()


def callback(**events):
    import transformers

    made = transformers.TrainerCallback()
    vars(made).update(events)
    return made


@of_arguments("own-optimizer", "optimizers")
@of_arguments("own-optimizer-class", "optimizer_cls_and_kwargs", as_class=True)
def test_optimizers(tiny, as_class=False):
    """It trains with the optimizer and the schedule that it is given."""
    import torch

    model = tiny.trainee()
    if as_class:
        given = {"optimizer_cls_and_kwargs": (torch.optim.SGD, {"lr": 0.1})}
    else:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
        given = {
            "optimizers": (optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 0.5))
        }

    own = tiny.train(tiny.trainer(model=model, max_grad_norm=0.0, max_steps=1, **given))

    usual = tiny.train(tiny.trainer(max_steps=1, **PLAIN_SGD))
    invariants.close("it uses the given optimizer", tiny.update(own), tiny.update(usual), NOISE)
    tiny.forget()


@of_arguments("callbacks", "callbacks")
def test_callbacks(tiny):
    """A callback hears of each step and log, and can ask for a checkpoint at any time."""
    steps, logs = [], []

    def on_step_end(args, state, control, **_):
        steps.append(state.global_step)
        control.should_save = state.global_step == 1

    def on_train_end(args, state, control, **_):
        control.should_save = True

    heard = callback(on_step_end=on_step_end, on_train_end=on_train_end)
    heard.on_log = lambda *_, **given: logs.append(dict(given["logs"]))
    trainer = tiny.train(tiny.trainer(callbacks=[heard]))

    invariants.equal("a callback hears of each step", steps, [1, 2])
    kept = [{k: v for k, v in entry.items() if k != "step"} for entry in trainer.state.log_history]
    invariants.equal("a callback gets the logs", list(map(sorted, logs)), list(map(sorted, kept)))
    saved = list(tiny.folder.glob("output-*/checkpoint-1"))
    invariants.equal("a callback can ask for a checkpoint", len(saved), 1)
    tiny.forget()


@of_arguments("early-stop", "callbacks", TrainersLoop())
def test_stops_early(tiny):
    """A callback can stop the run."""

    def stop(args, state, control, **_):
        control.should_training_stop = True

    trainer = tiny.train(tiny.trainer(callbacks=[callback(on_step_end=stop)], max_steps=3))

    invariants.equal("a callback can stop the run", trainer.state.global_step, 1)
    tiny.forget()


@of_arguments("compute-metrics", "compute_metrics", of=OFFLINE)
def test_compute_metrics(tiny):
    """What `compute_metrics` returns is among the results of an evaluation."""
    trainer = tiny.trainer(compute_metrics=lambda _: {"own": 0.5}, eval_dataset=tiny.dataset(4))

    invariants.equal("compute_metrics is used", trainer.evaluate().get("eval_own"), 0.5)
    tiny.forget()


@of_arguments("best-model", TrainersLoop(), of=OFFLINE)
def test_load_best_model_at_end(tiny):
    """With `load_best_model_at_end` it ends with the weights that had the best evaluation."""
    each_step = {
        "eval_strategy": "steps",
        "eval_steps": 1,
        "save_strategy": "steps",
        "save_steps": 1,
    }
    # The highest loss counts as the best, so that the last step is not the best one.
    best = {"metric_for_best_model": "loss", "greater_is_better": True}
    trainer = tiny.trainer(
        load_best_model_at_end=True, eval_dataset=tiny.dataset(), max_steps=3, **best, **each_step
    )
    updates = []
    trainer.add_callback(
        callback(on_step_end=lambda *_, **__: updates.append(tiny.update(trainer)))
    )

    tiny.train(trainer)

    losses = tiny.logged(trainer, "eval_loss")
    wanted = updates[losses.index(max(losses))]
    invariants.close("it ends with the best weights", tiny.update(trainer), wanted, NOISE)
    tiny.forget()


@of_arguments("plain-arguments", of=["sft"])
def test_training_arguments(tiny):
    """Given TrainingArguments in place of its own config, it keeps their values."""
    import transformers

    given = {"learning_rate": 0.03, "max_steps": 1, "seed": 5, "hub_token": "a-made-up-value"}
    args = transformers.TrainingArguments("out", use_cpu=tiny.device == "cpu", **given)
    parts = {"model": tiny.model(), "train_dataset": tiny.dataset()}
    api = trainers.load("sft")
    parts["processing_class" if "processing_class" in api.options else "tokenizer"] = (
        tiny.tokenizer()
    )
    if (
        "dataset_text_field" not in fields_of(api.config)
        or not fields_of(api.config)["dataset_text_field"].default
    ):
        raise UnsupportedError("it has no default column of text")

    kept = api.trainer(args=args, **parts).args

    invariants.equal("it keeps the arguments", {n: getattr(kept, n) for n in given}, given)
