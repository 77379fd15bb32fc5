"""Truncating, packing and padding lose no token that they should keep, and move no mask."""

from collections import Counter
from dataclasses import replace

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, subwords
from trl_compat.kit.documented import GivesPositions, Packs, Says, packing_strategy
from trl_compat.kit.one_step import text_contract

SFT = ["sft"]
MASKS = Option("completion_only_loss")
ASSISTANT = Option("assistant_only_loss")
MODE = Option("truncation_mode")
MULTIPLE = Option("pad_to_multiple_of")
UNPADDED = Option("padding_free")
WHOLE_ROW = since("truncating the whole row", dpo="0.14")
COMPLETION = {"dataset_type": "completion"}
BY_ASSISTANT = {"kind": "chat", "assistant_only_loss": True}
#: Of the `growing` samples some are shorter, one fits exactly, and some are longer.
LIMIT = 11


@text_contract("truncation", SFT, core=True)
@text_contract("truncation", ["dpo"], needs_of=WHOLE_ROW, truncation_mode="keep_start", core=True)
@text_contract(
    "truncation-keep-end", ["sft", "dpo"], MODE, needs_of=WHOLE_ROW, truncation_mode="keep_end"
)
@text_contract("truncation-completion", SFT, MASKS, **COMPLETION)
@text_contract(
    "truncation-completion-keep-end", SFT, MASKS, MODE, truncation_mode="keep_end", **COMPLETION
)
@text_contract("truncation-assistant-only", SFT, ASSISTANT, max_length=28, **BY_ASSISTANT)
@text_contract("no-limit", ["sft", "dpo"], needs_of=since("no limit", sft="0.16"), max_length=None)
def test_truncation(tiny, kind="growing", dataset_type="", max_length=LIMIT, **options):
    """A row that is too long keeps its start, or its end if asked, and its mask is cut with it."""
    given, tokenizer = samples.made(kind), one_step.tokenizer_for("chatml", **options)
    from_end = options.get("truncation_mode") == "keep_end"
    kept = slice(-max_length, None) if from_end else slice(max_length)
    whole = one_step.expected(tiny, tokenizer, given, dataset_type, **options)
    data = one_step.dataset(tiny, given, dataset_type)

    trainer = one_step.run(tiny, tokenizer, data, len(given), max_length=max_length, **options)

    expected = [[reading.cut(kept) for reading in each] for each in whole]
    promised.check(tokenizer, tiny.fed(trainer), expected)


@text_contract("long-rows", ["kto", "orpo", "cpo"], core=True, count=8)
@text_contract("long-prompt", ["kto", "orpo", "cpo"], count=9)
def test_long_rows(tiny, count=8):
    """No row passes the limit, one that fits is whole, and a cut one keeps its answer's start."""
    given, tokenizer = samples.made("growing")[:count], subwords.tokenizer()
    limits = {"max_prompt_length": 4} if tiny.takes("max_prompt_length") else {}
    data = one_step.dataset(tiny, given)

    fed = tiny.fed(one_step.run(tiny, tokenizer, data, count, max_length=LIMIT, **limits))

    longest = max(len(row.ids) for row in fed)
    invariants.holds("no row passes the limit", longest <= LIMIT, expected=LIMIT, observed=longest)
    # KTO has kept a place for BOS even where there is none, so a row must fit with one to spare.
    for (reading,) in one_step.expected(tiny, tokenizer, given[:8]):
        start = reading.cut(slice(LIMIT - 2))
        rows = [row for row in fed if row.ids[: LIMIT - 2] == start.ids]
        if len(reading.ids) < LIMIT:
            promised.check(tokenizer, rows, [[reading]])
        else:
            starts = [
                replace(row, ids=start.ids, reached=tuple(p for p in row.reached if p < LIMIT - 3))
                for row in rows
            ]
            promised.check(tokenizer, starts, [[start]])


@text_contract("long-rows", ["reward"], core=True)
def test_long_pairs_are_dropped(tiny):
    """A pair with a side that passes the limit is left out, and the others are whole."""
    given, tokenizer = samples.made("growing"), subwords.tokenizer()
    given = [
        {**s, **{side: s[side] + tokenizer.eos_token for side in samples.SIDES}} for s in given
    ]
    given[0]["rejected"] = " bad" * LIMIT + tokenizer.eos_token
    given[1]["chosen"] = " good" * LIMIT + tokenizer.eos_token
    pairs = [one_step.expected(tiny, tokenizer, [sample]) for sample in given]

    data = one_step.dataset(tiny, given)
    trainer = one_step.run(tiny, tokenizer, data, len(given), max_length=LIMIT)

    fitting = [pair for pair in pairs if all(len(side[0].ids) <= LIMIT for side in pair)]
    expected = [side for pair in fitting for side in pair]
    promised.check(tokenizer, tiny.fed(trainer), expected, scores=True)


@text_contract(
    "part-limits",
    ["dpo"],
    Says("max_completion_length", "^(?!.*[Dd]eprecated).", "a limit for answers"),
)
def test_limits_of_prompt_and_answer(tiny):
    """`max_prompt_length` keeps a prompt's end, and `max_completion_length` an answer's start."""
    given, tokenizer = samples.made("growing"), subwords.tokenizer()
    limits = {"max_prompt_length": 4, "max_completion_length": 5}

    trainer = one_step.run(tiny, tokenizer, one_step.dataset(tiny, given), len(given), **limits)

    expected = [
        [each.cut(slice(max(min(each.must) - 4, 0), min(each.must) + 5)) for each in readings]
        for readings in one_step.expected(tiny, tokenizer, given)
    ]
    promised.check(tokenizer, tiny.fed(trainer), expected)


@text_contract("padded-to-multiple", ["sft", "dpo", "kto", "reward"], MULTIPLE)
def test_pad_to_multiple_of(tiny):
    """Batches are padded to the multiple, and the padding is neither read nor trained on."""
    given, tokenizer = samples.plain(), subwords.tokenizer(pad="eos")

    fed = tiny.fed(
        one_step.run(tiny, tokenizer, one_step.dataset(tiny, given), pad_to_multiple_of=17)
    )

    invariants.equal("batches are padded to the multiple", {row.width % 17 for row in fed}, {0})
    expected = one_step.expected(tiny, tokenizer, given)
    promised.check(tokenizer, fed, expected, scores=tiny.case.trainer == "reward")


@text_contract("last-batch-of-one", ["sft", "dpo", "orpo", "cpo", "reward"], batch=2)
@text_contract("last-batch-of-one", ["kto"], batch=3)
def test_last_batch_of_one(tiny, batch=2):
    """An epoch trains on each row once, though its last batch has one row."""
    given, tokenizer = samples.plain(5), subwords.tokenizer()
    epoch = {"max_steps": -1, "num_train_epochs": 1, "per_device_train_batch_size": batch}

    trainer = one_step.run(tiny, tokenizer, one_step.dataset(tiny, given), **epoch)

    expected = one_step.expected(tiny, tokenizer, given)
    promised.check(tokenizer, tiny.fed(trainer), expected, scores=tiny.case.trainer == "reward")


def packing(tiny, strategy):
    """The options that ask for a strategy. With none, rows are only joined into one batch."""
    if not strategy:
        return {"padding_free": True, "max_length": None}
    named = {f"packing_{key}": name for key, name in packing_strategy(strategy).items()}
    return {"packing": True, **named}


@text_contract("packed-rows", SFT, Packs("bfd"), core=True)
@text_contract("packed-long-rows", SFT, Packs("bfd"), kind="growing", max_length=LIMIT)
@text_contract("packed-completion", SFT, Packs("bfd"), MASKS, core=True, **COMPLETION)
@text_contract(
    "packed-long-completion",
    SFT,
    Packs("bfd"),
    MASKS,
    kind="growing",
    max_length=LIMIT,
    **COMPLETION,
)
@text_contract("packed-assistant-only", SFT, Packs("bfd"), ASSISTANT, max_length=96, **BY_ASSISTANT)
@text_contract("packed-to-multiple", SFT, Packs("bfd"), MULTIPLE, pad_to_multiple_of=17)
@text_contract("packed-stream", SFT, Packs("bfd"), MASKS, streamed=True, **COMPLETION)
@text_contract("unpadded-rows", SFT, UNPADDED, strategy="")
@text_contract("unpadded-completion", SFT, UNPADDED, MASKS, strategy="", **COMPLETION)
@text_contract("unpadded-assistant-only", SFT, UNPADDED, ASSISTANT, strategy="", **BY_ASSISTANT)
@text_contract("unpadded-to-multiple", SFT, UNPADDED, MULTIPLE, strategy="", pad_to_multiple_of=17)
def test_joined_rows(
    tiny, strategy="bfd", kind="plain", dataset_type="", streamed=False, **options
):
    """Rows that share a sequence keep their tokens and masks, and their positions start at 0."""
    given, tokenizer = samples.made(kind), one_step.tokenizer_for("chatml", **options)
    options = {"max_length": 24, **options, **packing(tiny, strategy)}
    whole = one_step.expected(tiny, tokenizer, given, dataset_type, **options)
    data = one_step.dataset(tiny, given, dataset_type)
    data = data.to_iterable_dataset() if streamed else data

    fed = tiny.fed(one_step.run(tiny, tokenizer, data, len(given), **options))

    expected = [[reading.cut(slice(options["max_length"])) for reading in each] for each in whole]
    rows = promised.unpacked(tokenizer, fed, expected)
    for row in () if GivesPositions().unmet("sft") else rows:
        invariants.equal(
            "positions restart with each row", row.positions, tuple(range(len(row.ids)))
        )
    multiple = options.get("pad_to_multiple_of", 1)
    invariants.equal(
        "batches are padded to the multiple", {row.width % multiple for row in fed}, {0}
    )
    if kind != "growing":
        joined = len(fed) < len(rows)
        invariants.holds("rows are joined", joined, expected=f"< {len(rows)}", observed=len(fed))
    # `packed-apart` is about the token that follows a row's last.
    rows = [replace(r, reached=tuple(p for p in r.reached if p < len(r.ids) - 1)) for r in rows]
    promised.check(tokenizer, rows, expected)


@text_contract("packed-apart", SFT, GivesPositions(), Packs("bfd"), strategy="bfd")
@text_contract("unpadded-apart", SFT, GivesPositions(), UNPADDED, strategy="")
def test_rows_stay_apart(tiny, strategy=""):
    """Where positions restart, no row's first token is predicted from the row before it."""
    tokenizer, options = subwords.tokenizer(), {"max_length": 24, **packing(tiny, strategy)}

    trainer = one_step.run(tiny, tokenizer, one_step.dataset(tiny, samples.plain()), **options)

    rows = promised.unpacked(tokenizer, tiny.fed(trainer))
    invariants.equal("each row is trained on once", len(rows), 4)
    for row in rows:
        invariants.equal("no row is predicted from another", len(row.ids) - 1 in row.reached, False)


@text_contract("wrapped-rows", SFT, Packs("wrapped"), strategy="wrapped")
@text_contract("wrapped-completion", SFT, Packs("wrapped"), MASKS, strategy="wrapped", **COMPLETION)
@text_contract("split-rows", SFT, Packs("split"), strategy="split")
@text_contract("split-completion", SFT, Packs("split"), MASKS, strategy="split", **COMPLETION)
def test_rows_cut_into_blocks(tiny, strategy="wrapped", dataset_type=""):
    """Packing that splits rows loses and repeats no token, and keeps their order and masks."""
    given, tokenizer = samples.made("growing"), subwords.tokenizer()
    given = [{**sample, "chosen": sample["chosen"] + tokenizer.eos_token} for sample in given]
    whole = [reading for (reading,) in one_step.expected(tiny, tokenizer, given, dataset_type)]
    data = one_step.dataset(tiny, given, dataset_type)

    trainer = one_step.run(tiny, tokenizer, data, 32, max_length=LIMIT, **packing(tiny, strategy))

    blocks = promised.unpacked(tokenizer, tiny.fed(trainer))
    fed, due = (Counter(id for row in rows for id in row.ids) for rows in (blocks, whole))
    invariants.equal("no token is lost or repeated", (fed - due) + (due - fed), Counter())
    longest = max(len(block.ids) for block in blocks)
    invariants.holds("no row passes the limit", longest <= LIMIT, expected=LIMIT, observed=longest)
    # Prompts and answers share no word, so two neighbours tell whether the second is trained on.
    learnt = {
        row.ids[at - 1 : at + 1]: at in row.must for row in whole for at in range(1, len(row.ids))
    }
    for block in blocks:
        for at in range(len(block.ids) - 1):
            pair = block.ids[at : at + 2]
            if pair[0] != tokenizer.eos_token_id:
                invariants.equal("tokens keep their order", pair in learnt, True)
                invariants.equal("masks stay with their tokens", at in block.reached, learnt[pair])
