"""trl's functions for datasets do what their docs say, on any view of the data."""

import copy
from collections import Counter

from trl_compat.kit import invariants, promised, samples, since, subwords
from trl_compat.kit.documented import Packs, Utility, packing_strategy, utility
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.samples import SIDES, turn

SFT, DPO, KTO = ["sft"], ["dpo"], ["kto"]
LIMIT = 6


@text_contract("apply-template", DPO, core=True)
@text_contract("apply-template-reasoning", DPO, kind="reasoned", style="reasoning")
@text_contract(
    "apply-template-tools",
    DPO,
    needs_of=since("a prompt that ends in a tool's result", dpo="0.26"),
    kind="tools",
)
@text_contract(
    "apply-template-arguments",
    DPO,
    needs_of=since("template arguments", dpo="0.24"),
    kind="arguments",
)
def test_apply_chat_template(tiny, kind="chat", style="header"):
    """For each dataset type, a prompt and its answer add up to the rendered conversation."""
    tokenizer = subwords.tokenizer(style)
    for dataset_type in ("text", "prompt", "completion", "preference", "implicit", "unpaired"):
        for sample in samples.made(kind):
            row = samples.rows([sample], dataset_type)[0]
            given = copy.deepcopy(row)

            texts = utility("maybe_apply_chat_template")(given, tokenizer, tools=row.get("tools"))

            invariants.equal("the example is left as it was", given, row)
            invariants.equal("the label is kept", texts.get("label"), row.get("label"))
            for key in sorted(row.keys() & {"messages", "completion", *SIDES}):
                whole = promised.render(tokenizer, sample, row.get("prompt", []) + row[key])
                joined = texts.get("prompt", "") + texts["text" if key == "messages" else key]
                invariants.equal("the parts add up to the conversation", joined, whole)
            if dataset_type == "prompt" or ("prompt" in row and style != "reasoning"):
                asked = promised.render(
                    tokenizer, sample, row["prompt"], add_generation_prompt=True
                )
                invariants.equal("a prompt ends in the generation prompt", texts["prompt"], asked)


@text_contract("apply-template-uneven-pair", DPO)
def test_pair_that_parts_early(tiny):
    """The parts add up where only one answer goes on from the generation prompt."""
    tokenizer = subwords.tokenizer("reasoning")
    for side in SIDES:
        row = samples.chats()[0]
        row[side][0]["reasoning_content"] = "quite so"

        texts = utility("apply_chat_template")(row, tokenizer)

        for each in SIDES:
            whole = promised.render(tokenizer, row, row["prompt"] + row[each])
            joined = texts["prompt"] + texts[each]
            invariants.equal("the parts add up to the conversation", joined, whole)


@text_contract("apply-template-prefill", DPO, needs_of=since("continuing a turn", dpo="0.15"))
def test_prompt_that_ends_in_the_assistant(tiny):
    """A prompt whose last turn is the assistant's is left open, for the model to continue."""
    prompt = [turn("user", "cats are"), turn("assistant", "very")]

    text = utility("apply_chat_template")({"prompt": prompt}, subwords.tokenizer())["prompt"]

    invariants.equal(
        "the last turn is left open", text.rpartition("<|im_start|>")[2], "assistant\nvery"
    )


@text_contract("is-conversational", SFT)
def test_is_conversational(tiny):
    """Conversations of each dataset type are told from text, and text is left as it is."""
    tokenizer = subwords.tokenizer()
    for dataset_type in ("text", "prompt", "completion", "preference", "implicit", "unpaired"):
        for kind in ("plain", "chat", "tools", "tool-answers", "short-chat"):
            for row in samples.rows(samples.made(kind), dataset_type):
                found = utility("is_conversational")(row)
                invariants.equal("conversations are told from text", found, kind != "plain")
                if kind == "plain":
                    kept = utility("maybe_apply_chat_template")(dict(row), tokenizer)
                    invariants.equal("text is left as it is", kept, row)


@text_contract("is-conversational-calls", SFT)
def test_a_tool_call_is_conversational(tiny):
    """Any column that starts with a tool call, and so with no `content`, is a conversation."""
    for sample in samples.made("calls-without-content"):
        for column in ("messages", "prompt", "completion", *SIDES):
            found = utility("is_conversational")({column: sample["chosen"]})
            invariants.equal("conversations are told from text", found, True)


@text_contract("extract-prompt", DPO, kind="plain")
@text_contract("extract-prompt-chat", DPO, kind="chat")
def test_extract_prompt(tiny, kind="plain"):
    """The prompt is what the two sides share, and one that is given already is kept."""
    for sample in samples.made(kind):
        (implicit,) = samples.rows([sample], "implicit")
        for name in ("extract_prompt", "maybe_extract_prompt"):
            invariants.equal(
                "the shared start is the prompt", utility(name)(dict(implicit)), sample
            )
        kept = utility("maybe_extract_prompt")(dict(sample))
        invariants.equal("an explicit prompt is kept", kept, sample)
        if kind == "chat":  # As in many datasets, a text beside two whole conversations.
            found = utility("maybe_extract_prompt")({**implicit, "prompt": "cats are"})
            invariants.equal("the shared start is the prompt", found, sample)
        prompt, chosen, rejected = (sample[key] for key in ("prompt", *SIDES))
        for pair in ((prompt + chosen, prompt), (prompt, prompt), (prompt, rejected)):
            parts = utility("extract_prompt")(dict(zip(SIDES, pair)))
            joined = tuple(parts["prompt"] + parts[side] for side in SIDES)
            invariants.equal("the parts add up to each side", joined, pair)


def views(rows):
    """Datasets that hold these rows, and differ in how they are stored."""
    import datasets

    whole = datasets.Dataset.from_list([rows[-1], *rows, rows[0]])
    parts = [datasets.Dataset.from_list(part) for part in (rows[:2], rows[2:])]
    backwards = datasets.Dataset.from_list(rows[::-1])
    return {
        "plain": datasets.Dataset.from_list(rows),
        "sliced": whole.select(range(1, len(rows) + 1)),
        "reordered": backwards.select(list(range(len(rows)))[::-1]),
        "chunked": datasets.concatenate_datasets(parts),
    }


@text_contract("unpair", KTO, core=True)
@text_contract("unpair-extra-columns", KTO, extra=True)
def test_unpair(tiny, extra=False):
    """Each pair becomes a desirable and an undesirable row, which keep its other columns."""
    import datasets

    given = [{**s, "id": n} if extra else s for n, s in enumerate(samples.plain())]
    expected = Counter(frozenset(row.items()) for row in samples.rows(given, "unpaired"))
    stored = views(given)
    splits = utility("maybe_unpair_preference_dataset")(datasets.DatasetDict(stored))

    for rows in (utility("unpair_preference_dataset")(stored["plain"]), *splits.values()):
        found = Counter(frozenset(row.items()) for row in rows)
        invariants.equal("each pair becomes two rows", found, expected)
        again = utility("maybe_unpair_preference_dataset")(rows)
        invariants.equal("unpaired rows are left as they are", list(again), list(rows))


@text_contract("convert-to-chatml", SFT, Utility("maybe_convert_to_chatml"))
def test_convert_to_chatml(tiny):
    """Turns with `from` and `value` get `role` and `content`, in every column that has turns."""
    for dataset_type in ("text", "completion", "preference"):
        (row,) = samples.rows(samples.chats()[2:3], dataset_type)
        old = {
            key.replace("messages", "conversations"): [
                {"from": m["role"], "value": m["content"]} for m in turns
            ]
            for key, turns in row.items()
        }
        for given in (old, copy.deepcopy(row)):
            invariants.equal("turns are converted", utility("maybe_convert_to_chatml")(given), row)


def numbered(lengths):
    """Rows in which no token comes twice, with a second column that follows from the first."""
    rows = [[100 * row + at for at in range(length)] for row, length in enumerate(lengths, 1)]
    return [{"input_ids": ids, "mask": [-id for id in ids]} for ids in rows]


def test_pack_dataset(tiny, strategy="bfd", lengths=(3, 1, 6, 2, 4, 5, 1, 3), form="views"):
    """No token is lost or repeated, columns stay in line, and no block passes the limit."""
    import datasets

    rows, stored = numbered(lengths), views(numbered(lengths))
    options = packing_strategy(strategy)
    if form == "batches":
        options["map_kwargs"] = {"batch_size": 3}
    if form == "stream":
        stored = {name: data.to_iterable_dataset() for name, data in stored.items()}
    if form == "splits":
        packed = utility("pack_dataset")(datasets.DatasetDict(stored), LIMIT, **options).values()
    else:
        packed = [utility("pack_dataset")(data, LIMIT, **options) for data in stored.values()]

    kept = [row["input_ids"][: LIMIT if strategy == "bfd" else None] for row in rows]
    for blocks in map(list, packed):
        ids = [id for block in blocks for id in block["input_ids"]]
        invariants.equal(
            "no token is lost or repeated", sorted(ids), [id for row in kept for id in row]
        )
        if strategy == "wrapped":
            invariants.equal("tokens keep their order", ids, sorted(ids))
        for block in blocks:
            check_block(block, strategy)
        # Of two blocks that are half empty or more, one would have fitted into the other.
        sparse = sum(len(block["input_ids"]) <= LIMIT // 2 for block in blocks)
        if form != "batches":
            invariants.holds(
                "blocks are filled", sparse <= 1, expected="1 at most", observed=sparse
            )


def check_block(block, strategy):
    ids = block["input_ids"]
    invariants.holds("no row passes the limit", 0 < len(ids) <= LIMIT, expected=LIMIT, observed=ids)
    invariants.equal("masks stay with their tokens", block["mask"], [-id for id in ids])
    if strategy != "wrapped":
        starts = [at for at, id in enumerate(ids) if not at or id != ids[at - 1] + 1]
        lengths = [end - start for start, end in zip(starts, [*starts[1:], len(ids)])]
        if "position_ids" in block:
            told, due = block["position_ids"], [at for length in lengths for at in range(length)]
        else:
            told, due = block["seq_lengths"], lengths
        invariants.equal("a block says where its rows begin", told, due)


for strategy in ("bfd", "split", "wrapped"):
    for name, arguments in {
        "": {"lengths": (3, 1, 6, 2, 14, 5, 12, 7), "core": strategy == "bfd"},
        "-empty-row": {"lengths": (0, 3, 0, 6, 2, 0)},
        "-batches": {"form": "batches"},
        "-stream": {"form": "stream"},
    }.items():
        declare = text_contract(
            f"pack-{strategy}{name}", SFT, Packs(strategy), strategy=strategy, **arguments
        )
        declare(test_pack_dataset)
text_contract("pack-splits", SFT, Packs("wrapped"), strategy="wrapped", form="splits")(
    test_pack_dataset
)


@text_contract("pack-keeps-format", SFT, Packs("wrapped"))
def test_packing_keeps_the_format(tiny):
    """A packed dataset gives tensors if the one that it was made from did."""
    data = views(numbered((3, 1, 6, 2)))["plain"].with_format("torch")

    packed = utility("pack_dataset")(data, LIMIT)

    invariants.equal("the format is kept", type(packed[0]["input_ids"]), type(data[0]["input_ids"]))


@text_contract("truncate-dataset", SFT, Utility("truncate_dataset"))
def test_truncate_dataset(tiny):
    """Each list keeps its start, and other columns are left as they are."""
    rows = [{**row, "note": "a long text"} for row in numbered((3, 9, 0, 6, 7))]
    expected = [{**row, **{key: row[key][:LIMIT] for key in ("input_ids", "mask")}} for row in rows]
    stored = views(rows)

    for data in (*stored.values(), stored["plain"].to_iterable_dataset()):
        cut = utility("truncate_dataset")(data, LIMIT)
        invariants.equal("each list keeps its start", list(cut), expected)
