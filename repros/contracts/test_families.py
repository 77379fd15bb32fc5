"""Each kind of text model is trained as its own forward pass says, and is saved as it is."""

from trl_compat.kit import (
    ONE_PROCESS,
    ONLINE,
    PLAIN_SGD,
    Option,
    Package,
    Versions,
    contract,
    data,
    invariants,
    models,
    since,
)
from trl_compat.kit.passes import Prompt
from trl_compat.kit.plain_step import LOG_NOISE, NOISE, Step

MAIN = ("sft", "dpo", "grpo")
GENERATIVE = (*MAIN, "kto", "orpo", "cpo", "online-dpo", "rloo")
#: PPO's loop, which RLOO shared at first, updates several times on one batch of samples.
ONE_UPDATE = since("training in Trainer's loop", rloo="0.22")
AUXILIARY = 0.5


def on(families, name, trainers, needs_of=ONE_UPDATE, **arguments):
    """Declare the case `TRAINER-FAMILY-name` for each of the families, which spaces separate."""

    def declare(test):
        for family in families.split():
            shared = {"needs_of": needs_of, "not_in": ONE_PROCESS, "thorough": True, **arguments}
            contract(f"{family}-{name}", trainers=trainers, family=family, **shared)(test)
        return test

    return declare


def step_of(tiny, batches=1, **options):
    name = tiny.case.trainer
    tokenizer = tiny.tokenizer(padding_side="left" if name in ONLINE else "right")
    ids = tokenizer([data.prompt(row) for row in range(4)], add_special_tokens=False)["input_ids"]
    if name == "online-dpo":
        options["reward_model"] = models.scorer(tokenizer)  # Not every family has one.
    prompts = [Prompt(tuple(one)) for one in ids]
    return Step(
        tiny, prompts, batches, tokenizer=tokenizer, train_dataset=tiny.dataset(4), **options
    )


def check(step, **more):
    # ORPO's paper puts its language-model loss on the whole chosen text.
    step.check(learns_prompts=step.name in ("sft", "orpo"), **more)


@on("qwen2 gpt2 gemma2 mixtral", "oracle", [*GENERATIVE, "reward"], scale=True)
@on("cohere", "oracle", GENERATIVE, scale=True)
@on("gpt2 gemma2 cohere", "passes", ["sft"])
@on("gemma2 mixtral", "split", [*MAIN, "reward", "rloo"], batches=2, scale=True)
@on("qwen2 gemma2", "lora", [*MAIN, "kto", "rloo"], needs=[Package("peft")], lora=True)
@on("gpt2", "lora", ["sft", "dpo", "reward"], needs=[Package("peft")], lora=True)
def test_step(tiny, batches=1, lora=False, scale=False):
    """The passes, the loss and the update are those of the model on each unpadded row alone."""
    step = step_of(tiny, batches, **({"peft_config": tiny.lora()} if lora else {}))

    tiny.train(step.trainer)

    check(step, scale=scale)


@on("qwen2 mixtral", "folder", [*MAIN, "kto", "rloo"], needs=[Option("model_init_kwargs")])
def test_model_given_as_a_folder(tiny):
    """The same holds for a model that the trainer loads, and makes its own reference from."""
    own = {"ref_model": None} if tiny.takes("ref_model") else {}
    step = step_of(tiny, model=tiny.model().name_or_path, **own)

    tiny.train(step.trainer)

    check(step)


@on("qwen2 gpt2 mixtral", "saves", [*MAIN, "reward"])
def test_saves(tiny):
    """A trained model loads back with the same outputs, and with the same weights tied."""
    trainer = tiny.train(tiny.trainer())

    trainer.save_model(str(tiny.folder / "final"))

    trained, saved = tiny.policy(trainer), tiny.load(trainer, tiny.folder / "final")
    # A tied weight is listed once.
    names = [sorted(dict(one.named_parameters())) for one in (tiny.trainee(), trained, saved)]
    invariants.equal("training keeps weights tied", names[1], names[0])
    invariants.equal("a saved model keeps weights tied", names[2], names[0])
    outputs = tiny.outputs(saved), tiny.outputs(trained)
    invariants.close("a saved model gives the same outputs", *outputs, NOISE)


BY_CONFIG = {
    "trainers": ("sft", "dpo", "kto", "orpo", "cpo"),
    "needs_of": {"dpo": [Versions("trl<0.29 | trl>=1.8", "this DPO has no auxiliary loss")]},
}
BY_OPTION = {"needs": [Option("router_aux_loss_coef")], "by_option": True}


@on("mixtral", "aux-loss", **BY_CONFIG)
@on("mixtral", "aux-loss-split", **BY_CONFIG, batches=2)
@on("mixtral", "aux-option", [*MAIN, "kto", "rloo"], **BY_OPTION)
@on("mixtral", "aux-option-split", [*MAIN, "kto", "rloo"], **BY_OPTION, batches=2)
def test_auxiliary_loss(tiny, batches=1, by_option=False):
    """The router's auxiliary loss is added once, times its coefficient, as a mean over batches."""
    options = {"router_aux_loss_coef": AUXILIARY}
    if not by_option:
        model = tiny.model()
        model.config.output_router_logits = True
        model.config.router_aux_loss_coef = model.router_aux_loss_coef = AUXILIARY
        options = {"model": model}
    step = step_of(tiny, batches, **options)

    tiny.train(step.trainer)

    # The router's balance is a property of a batch, so each is repeated as it was fed.
    fed = [one.inputs for one in step.passes if one.gradient is not None]
    fed = [{name: one[name].cpu() for name in ("input_ids", "attention_mask")} for one in fed]
    losses = [step.model(**one, output_router_logits=True).aux_loss for one in fed]
    check(step, extra_loss=AUXILIARY * sum(losses) / len(losses))


ENCODER_DECODERS = {
    "dpo": [Versions("trl<0.29", "DPO took encoder-decoders until trl 0.29")],
    "kto": [Versions("trl<0.27", "KTO took encoder-decoders until trl 0.27")],
}


@on("t5", "oracle", ["dpo", "kto", "orpo", "cpo", "bco"], needs_of=ENCODER_DECODERS)
def test_encoder_decoder(tiny):
    """The prompt goes to the encoder, and the log-probabilities are those of each answer alone."""
    import tokenizers
    import torch

    name, rows = tiny.case.trainer, tiny.rows(4)
    tokenizer = tiny.tokenizer(bos=False)
    # Like T5's, it ends each text with EOS.
    tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single=f"$A {models.EOS}", special_tokens=[(models.EOS, tokenizer.eos_token_id)]
    )
    options = {"per_device_train_batch_size": 4, "max_steps": 1, **PLAIN_SGD}
    trainer = tiny.trainer(tokenizer=tokenizer, train_dataset=tiny.dataset(rows), **options)

    tiny.train(trainer)

    model, found = tiny.model(tokenizer), []
    for row in (row for row in rows if row.get("label", True)):
        texts = row["prompt"], row.get("chosen") or row["completion"]
        prompt, answer = (torch.tensor([tokenizer(text)["input_ids"]]) for text in texts)
        mean = -model(input_ids=prompt, labels=answer).loss.item()
        found.append(mean if name == "orpo" else mean * answer.numel())
    logged, due = tiny.logged(trainer, "logps/chosen"), sum(found) / len(found)
    invariants.close("the log-probabilities are the model's own", logged, due, LOG_NOISE)
