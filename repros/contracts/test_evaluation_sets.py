"""However evaluation data is given, it is prepared and scored as a plain `eval_dataset` is."""

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, spy, subwords
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import READING, text_contract

GROUPED = ["rloo", "grpo"]
ALL = (*READING, *GROUPED)
#: ORPO and CPO document one `Dataset`, and prepare it only when they are built.
FLEXIBLE = [name for name in ALL if name not in ("orpo", "cpo")]
DICT = Says("eval_dataset", r"[Dd]ict\[", "a dict of evaluation sets")
STREAM = Says("eval_dataset", "IterableDataset", "a streamed evaluation set")
STREAMS = since("streaming", rloo="1.10", grpo="1.10")
PRECOMPUTE = Option("precompute_ref_log_probs")
PRECOMPUTED = {"precompute_ref_log_probs": True}
NOISE = 1e-5


def evaluating(tiny, train, evaluation, **options):
    """A trainer, and a list that gains each row of tokens that its model reads from now on."""
    tokenizer, read = subwords.tokenizer(), []
    trainer = one_step.build(tiny, tokenizer, train, eval_dataset=evaluation, **options)
    if tiny.case.trainer in GROUPED:
        one_step.script(tiny, trainer, tokenizer)
    spy.note_inputs(tiny.policy(trainer), read)
    return trainer, read


@text_contract("eval-dict", FLEXIBLE, DICT, form="dict", core=True)
@text_contract("eval-dataset-dict", FLEXIBLE, DICT, form="dataset-dict", kind="chat")
@text_contract(
    "eval-dict-precomputed", ["dpo", "kto"], DICT, PRECOMPUTE, form="dict", **PRECOMPUTED
)
@text_contract("eval-stream", FLEXIBLE, STREAM, needs_of=STREAMS, form="stream")
@text_contract(
    "eval-stream-implicit", ["dpo", "kto"], STREAM, form="stream", dataset_type="implicit"
)
@text_contract(
    "eval-dict-of-streams", FLEXIBLE, DICT, STREAM, needs_of=STREAMS, form="dict-of-streams"
)
@text_contract("eval-later", FLEXIBLE, later=True, core=True)
@text_contract("eval-later-dict", FLEXIBLE, DICT, later=True, form="dict", kind="chat")
@text_contract(
    "eval-later-stream", ["sft", "dpo", "kto", "reward"], STREAM, later=True, form="stream"
)
@text_contract("eval-later-precomputed", ["dpo", "kto"], PRECOMPUTE, later=True, **PRECOMPUTED)
@text_contract(
    "eval-later-dict-precomputed",
    ["dpo", "kto"],
    DICT,
    PRECOMPUTE,
    later=True,
    form="dict",
    **PRECOMPUTED,
)
@text_contract(
    "eval-later-completion",
    ["sft"],
    Option("completion_only_loss"),
    later=True,
    dataset_type="completion",
)
@text_contract("eval-later-packed", ["sft"], later=True, packing=True, max_length=12)
def test_evaluation_set(tiny, form="plain", later=False, kind="plain", dataset_type="", **options):
    """A set gets the tokens and the loss that it gets as the trainer's only `eval_dataset`."""
    import datasets

    given = samples.made(kind)
    parts = (given, given[:2], given[2:])
    train, other, wanted = (one_step.dataset(tiny, part, dataset_type) for part in parts)
    sets = {"other": other, "wanted": wanted}
    data = {
        "plain": wanted,
        "dict": sets,
        "dataset-dict": datasets.DatasetDict(sets),
        "stream": wanted.to_iterable_dataset(),
        "dict-of-streams": {name: part.to_iterable_dataset() for name, part in sets.items()},
    }[form]
    if "stream" in form:
        options["accelerator_config"] = {"dispatch_batches": False}
    trainer, read = evaluating(tiny, train, other if later else data, **options)

    metrics = trainer.evaluate(data) if later else trainer.evaluate()

    plain, expected = evaluating(tiny, train, wanted, **options)
    loss = plain.evaluate()["eval_loss"]
    name = "eval_wanted_loss" if "dict" in form else "eval_loss"
    invariants.holds("each set has a loss", name in metrics, expected=name, observed=list(metrics))
    same_scores(tiny, read, expected, metrics[name], loss)


@text_contract("predicts", ALL, method="predict", core=True)
@text_contract("eval-prepared", ["sft", "reward"], method="evaluate")
def test_own_set_again(tiny, method="predict"):
    """The set that it holds, as prompts or as prepared rows, gets the same scores again."""
    train, wanted = (one_step.dataset(tiny, part) for part in (samples.plain(), samples.plain(2)))
    trainer, read = evaluating(tiny, train, wanted)
    loss = trainer.evaluate()["eval_loss"]
    expected = read.copy()
    read.clear()

    output = getattr(trainer, method)(trainer.eval_dataset, metric_key_prefix="again")

    same_scores(tiny, read, expected, getattr(output, "metrics", output)["again_loss"], loss)


def same_scores(tiny, read, expected, loss, expected_loss):
    tokenizer = subwords.tokenizer()
    invariants.holds(
        "evaluation runs the model", read and expected, expected="rows", observed="none"
    )
    for ids in expected:
        promised.same("a set gives the same tokens in any form", tokenizer, ids, read)
    if tiny.case.trainer in READING:  # A group's advantages cancel, and leave only rounding.
        invariants.close("a set gets the same loss in any form", loss, expected_loss, NOISE)
