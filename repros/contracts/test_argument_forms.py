"""Models, tokenizers and functions train the same in each form that a trainer takes."""

import functools

from trl_compat.kit import Option, invariants, one_step, samples, subwords
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import READING, WRITING, same_training, text_contract

ALL = (*READING, *WRITING)
SFT = ["sft"]
MASKS = Option("completion_only_loss")
FOLDER = Says("model", r"\bstr\b", "a model given by its path")
FINDS_TOKENIZER = Says("processing_class", "loaded from the model's name", "a default tokenizer")
CALLABLES = ("function", "partial", "instance", "method")


def as_callable(kind, function):
    class Holder:
        def __call__(self, argument):
            return function(argument)

    return {
        "function": lambda argument: function(argument),
        "partial": functools.partial(lambda _, argument: function(argument), None),
        "instance": Holder(),
        "method": Holder().__call__,
    }[kind]


@text_contract("model-folder", ALL, FOLDER, core=True, by_path=True)
@text_contract("tokenizer-beside-model", ALL, FINDS_TOKENIZER, by_path=False)
def test_model_in_a_folder(tiny, by_path=True):
    """A model given by its folder, and a tokenizer that is found there, train as objects do."""
    name, tokenizer = tiny.case.trainer, subwords.tokenizer()
    data = one_step.dataset(tiny, samples.chats())
    model = tiny.scorer(tokenizer) if name == "reward" else tiny.model(tokenizer)
    tokenizer.save_pretrained(model.name_or_path)
    options = {"model": model.name_or_path if by_path else model}
    if not FINDS_TOKENIZER.unmet(name):
        options["tokenizer"] = None
    if tiny.takes("ref_model"):
        options["ref_model"] = None
    if name in WRITING:
        options |= {"reward_model": tiny.scorer(tokenizer), "reward_tokenizer": tokenizer}

    trainer = one_step.run(tiny, tokenizer, data, **options)

    same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), data))


@text_contract("language-model-folder", ["reward"], FOLDER)
def test_scorer_from_a_language_model(tiny):
    """A language model that is given by its folder gets a head with one score."""
    trainer = tiny.train(tiny.trainer(model=tiny.model().name_or_path))

    scores = tiny.outputs(tiny.policy(trainer)).numel()
    invariants.equal("a reward model gives a text one score", scores, 1)
    tiny.forget()


def test_formatting_func(tiny, kind="function", columns=("question", "answer"), **options):
    """The text that `formatting_func` makes of a row is trained on, as a column of it would be."""
    given, (first, second) = samples.plain(), columns

    def join(row):
        if isinstance(row[first], list):  # Early releases pass a batch.
            return [f"so {a}{b}" for a, b in zip(row[first], row[second])]
        return f"so {row[first]}{row[second]}"

    data = samples.dataset(
        [{first: sample["prompt"], second: sample["chosen"]} for sample in given]
    )
    function = as_callable(kind, join)
    trainer = one_step.run(tiny, subwords.tokenizer(), data, formatting_func=function, **options)

    for row in tiny.fed(trainer):
        invariants.equal(
            "the formatted text is trained on", trainer.processing_class.decode(row.ids[:1]), "so"
        )
    texts = samples.dataset([{"text": join(row)} for row in data])
    same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), texts))


def test_collator(tiny, kind="function"):
    """A collator of the user's own makes the batches, whatever kind of callable it is."""
    data, calls = one_step.dataset(tiny, samples.plain()), []
    plain = one_step.run(tiny, subwords.tokenizer(), data)

    def collate(rows):
        calls.append(len(rows))
        return plain.data_collator(rows)

    options = {"remove_unused_columns": plain.args.remove_unused_columns}
    collator = as_callable(kind, collate)
    trainer = one_step.run(tiny, subwords.tokenizer(), data, data_collator=collator, **options)

    invariants.holds("the collator is called", calls, expected="a call", observed="none")
    same_training(tiny, trainer, plain)


for kind in CALLABLES:
    core = kind == "partial"
    text_contract(f"formatting-{kind}", SFT, core=core, kind=kind)(test_formatting_func)
    trainers = READING if core else ["sft", "dpo"]
    text_contract(f"collator-{kind}", trainers, core=core, kind=kind)(test_collator)
text_contract("formatting-over-text", SFT, columns=("text", "answer"))(test_formatting_func)
text_contract(
    "formatting-over-prompt",
    SFT,
    MASKS,
    columns=("prompt", "completion"),
    completion_only_loss=False,
)(test_formatting_func)


@text_contract("tokenizer-subclass", READING)
def test_tokenizer_that_returns_dicts(tiny):
    """A tokenizer of the user's own class, whose calls give plain dicts, gives the same tokens."""
    tokenizer, data = subwords.tokenizer(), one_step.dataset(tiny, samples.plain())

    class Own(type(tokenizer)):
        def __call__(self, *args, **kwargs):
            return dict(super().__call__(*args, **kwargs))

    tokenizer.__class__ = Own
    trainer = one_step.run(tiny, tokenizer, data)

    same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), data))
