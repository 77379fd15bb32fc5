"""Each documented form of dataset trains as the plain form does."""

import inspect

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, subwords
from trl_compat.kit.documented import Utility, trainer_class
from trl_compat.kit.one_step import READING, WRITING, same_training, text_contract

ALL = (*READING, *WRITING)
SFT = ["sft"]
MASKS = Option("completion_only_loss")
STREAMS = since(
    "streaming",
    sft="0.13",
    dpo="0.14",
    kto="1.5",
    reward="0.24",
    online_dpo="0.13",
    rloo="1.10",
    grpo="1.10",
)


# Datasets. Each function takes the plain rows.


def streamed(rows):
    return samples.dataset(rows).to_iterable_dataset()


def generated(rows):
    """A stream that does not know its columns."""
    import datasets

    return datasets.IterableDataset.from_generator(lambda: (dict(row) for row in rows))


def with_extra_columns(rows):
    return samples.dataset(
        [
            {"id": n, **row, "source": None if n % 2 else "web", "meta": {"tags": ["a"] * n}}
            for n, row in enumerate(rows)
        ]
    )


def selected(rows):
    """A view, out of order, of a larger table in several chunks."""
    import datasets

    parts = [samples.dataset(part) for part in (rows[:1], rows[:3], rows[3:], rows[:1])]
    return datasets.concatenate_datasets(parts).select(list(range(len(rows), 0, -1)))


def from_disk(rows):
    import datasets

    samples.dataset(rows).save_to_disk("rows")
    return datasets.load_from_disk("rows")


def transformed(rows):
    def restore(batch):
        return {**batch, "prompt": [prompt[::-1] for prompt in batch["prompt"]]}

    return samples.dataset([{"prompt": row["prompt"][::-1]} for row in rows]).with_transform(
        restore
    )


def sharegpt(rows):
    turns = ([{"from": m["role"], "value": m["content"]} for m in row["messages"]] for row in rows)
    return samples.dataset([{"conversations": each} for each in turns])


DATASETS = {
    form.__name__: form
    for form in (
        streamed,
        generated,
        with_extra_columns,
        selected,
        from_disk,
        transformed,
        sharegpt,
    )
}


@text_contract("stream", STREAMS, needs_of=STREAMS, form="streamed", kind="chat")
@text_contract("generator", STREAMS, needs_of=STREAMS, form="generated", core=True)
@text_contract(
    "generator-completion", SFT, MASKS, form="generated", kind="chat", dataset_type="completion"
)
@text_contract(
    "generator-implicit",
    ["dpo", "kto"],
    needs_of=STREAMS,
    form="generated",
    dataset_type="implicit",
)
@text_contract("extra-columns", ALL, form="with_extra_columns", core=True)
@text_contract("extra-columns-chat", ALL, form="with_extra_columns", kind="chat")
@text_contract("selected-rows", ALL, form="selected")
@text_contract("rows-on-disk", READING, form="from_disk")
@text_contract("transform", WRITING, form="transformed", core=True)
@text_contract(
    "sharegpt", SFT, Utility("maybe_convert_to_chatml"), form="sharegpt", kind="chat", core=True
)
def test_dataset_form(tiny, form="streamed", kind="plain", dataset_type=""):
    """The same rows in another kind of dataset give the same tokens and update."""
    rows = samples.rows(samples.made(kind), dataset_type or samples.TYPES[tiny.case.trainer])
    each_rank_reads = {"accelerator_config": {"dispatch_batches": False}}
    options = each_rank_reads if form in ("streamed", "generated") else {}

    trainer = one_step.run(tiny, subwords.tokenizer(), DATASETS[form](rows), **options)

    same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), samples.dataset(rows)))


@text_contract(
    "stream-assistant-only", SFT, Option("assistant_only_loss"), assistant_only_loss=True
)
@text_contract("stream-truncated", ["sft", "dpo"], needs_of=STREAMS, max_length=40)
@text_contract(
    "stream-to-multiple",
    ["sft", "dpo", "reward"],
    Option("pad_to_multiple_of"),
    needs_of=STREAMS,
    pad_to_multiple_of=17,
)
@text_contract(
    "stream-template-arguments", ["sft", "dpo", "reward"], needs_of=STREAMS, kind="arguments"
)
@text_contract("stream-tools", ["sft", "dpo", "reward"], needs_of=STREAMS, kind="tools")
def test_stream_beside(tiny, kind="chat", **options):
    """With this option or column too, a stream gives the tokens and update that a table does."""
    rows = samples.rows(samples.made(kind), samples.TYPES[tiny.case.trainer])

    def run(data, **more):
        return one_step.run(
            tiny, one_step.tokenizer_for("chatml", **options), data, **options, **more
        )

    trainer = run(streamed(rows), accelerator_config={"dispatch_batches": False})

    same_training(tiny, trainer, run(samples.dataset(rows)))


@text_contract("text-field", SFT, core=True)
@text_contract("text-field-stream", SFT, stream=True)
def test_text_field(tiny, stream=False):
    """Text in the column that `dataset_text_field` names is treated as that in `text` is."""
    data = one_step.dataset(tiny, samples.plain())

    renamed = data.rename_column("text", "body")
    options = {"dataset_text_field": "body"}
    if stream:
        renamed = renamed.to_iterable_dataset()
        options["accelerator_config"] = {"dispatch_batches": False}
    trainer = one_step.run(tiny, subwords.tokenizer(), renamed, **options)

    same_training(tiny, trainer, one_step.run(tiny, subwords.tokenizer(), data))


@text_contract("transform-stays-live", SFT)
def test_transform_is_not_frozen(tiny):
    """A transform that changes from read to read is refused, or each epoch sees a new result."""
    tokenizer, reads = subwords.tokenizer(), []

    def lengthen(batch):
        reads.append(1)
        return {**batch, "text": [text + " so" * len(reads) for text in batch["text"]]}

    data = one_step.dataset(tiny, samples.made("one")).with_transform(lengthen)
    try:
        trainer = one_step.build(tiny, tokenizer, data, 1, max_steps=2)
    except ValueError as refusal:
        said = "transform" in str(refusal)
        invariants.holds(
            "a refusal names its cause", said, expected="a transform", observed=refusal
        )
        return

    first, second = (len(row.ids) for row in tiny.fed(tiny.train(trainer)))
    invariants.holds(
        "a transform runs at each read", first < second, expected=f"> {first}", observed=second
    )


# Rows that are tokenized already


@text_contract("tokenized", SFT, core=True)
@text_contract("tokenized-labels", SFT, MASKS, column="labels")
@text_contract(
    "tokenized-completion-mask", SFT, MASKS, column="completion_mask", completion_only_loss=True
)
@text_contract(
    "tokenized-assistant-mask", SFT, Option("assistant_only_loss"), column="assistant_masks"
)
@text_contract("tokenized-labels-truncated", SFT, MASKS, column="labels", max_length=8)
@text_contract(
    "tokenized-labels-packed", SFT, Option("packing_strategy"), column="labels", packing=True
)
@text_contract("tokenized-tensors", SFT, form="torch")
@text_contract("tokenized-stream", SFT, form="stream")
@text_contract("transform", SFT, form="transform", core=True)
def test_tokenized_rows(tiny, column="", form="", **options):
    """Token ids are trained on as they are, with the labels or the mask that comes with them."""
    tokenizer, rows, expected = subwords.tokenizer(), [], []
    dataset_type = "completion" if column else "text"
    for reading, *_ in one_step.expected(tiny, tokenizer, samples.plain(), dataset_type):
        mask = [int(at in reading.must) for at in range(len(reading.ids))]
        labels = [id if learnt else -100 for id, learnt in zip(reading.ids, mask)]
        masks = {column: labels if column == "labels" else mask} if column else {}
        rows.append({"input_ids": list(reading.ids), **masks})
        expected.append([reading.cut(slice(options.get("max_length")))])
    data = generated(rows) if form == "stream" else samples.dataset(rows)
    if form == "torch":
        data = data.with_format("torch")
    if form == "transform":
        data = samples.dataset([{"row": n} for n in range(len(rows))])
        data.set_transform(
            lambda batch: {"input_ids": [rows[n]["input_ids"] for n in batch["row"]]}
        )
        options = {"dataset_kwargs": {"skip_prepare_dataset": True}, "remove_unused_columns": False}

    fed = tiny.fed(one_step.run(tiny, tokenizer, data, **options))

    if "packing" in options:
        fed = promised.unpacked(tokenizer, fed, expected)
    promised.check(tokenizer, fed, expected)


@text_contract("tokenized-alone", SFT)
@text_contract("tokenized-beside-text", SFT, source="plain")
@text_contract("tokenized-beside-messages", SFT, source="chat")
def test_tokenized_beside_their_source(tiny, source=""):
    """Token ids are used, with no template and no new tokenizing, whatever columns remain."""
    tokenizer = subwords.tokenizer()
    tokenizer.chat_template = None
    given = [tokenizer(f"so {sample['prompt']}{tokenizer.eos_token}") for sample in samples.plain()]
    kept = samples.rows(samples.made(source), "text") if source else [{}] * len(given)
    rows = [{**columns, **ids} for columns, ids in zip(kept, given)]

    fed = tiny.fed(one_step.run(tiny, tokenizer, samples.dataset(rows)))

    expected = sorted(tuple(ids["input_ids"]) for ids in given)
    invariants.equal("it trains on the given tokens", sorted(row.ids for row in fed), expected)


@text_contract("tokenized", ["reward"], core=True)
def test_tokenized_pairs(tiny):
    """Pairs of token ids are scored as they are."""
    tokenizer, given = subwords.tokenizer(), samples.plain()
    expected = [each[:1] for each in one_step.expected(tiny, tokenizer, given)]
    source = inspect.getsource(trainer_class("reward"))
    names = ("{}_ids", "{}_input_ids", "input_ids_{}")
    column = next(name for name in names if f'"{name.format("chosen")}"' in source)
    rows = [{} for _ in given]
    for number, (reading,) in enumerate(expected):
        row, side = rows[number // 2], samples.SIDES[number % 2]
        row[column.format(side)] = list(reading.ids)
        row[f"attention_mask_{side}"] = [1] * len(reading.ids)

    trainer = one_step.run(tiny, tokenizer, samples.dataset(rows))

    promised.check(tokenizer, tiny.fed(trainer), expected, scores=True)
