"""Any trainer feeds the model the right tokens and learns from the right ones."""

from trl_compat.kit import ALL, ALL_ONLINE, Option, contract, data, invariants, since
from trl_compat.kit.exemptions import EXEMPT
from trl_compat.kit.models import BOS, EOS, PAD, TOKENS


@contract("tokens", trainers=ALL, exempt=EXEMPT["plain text"])
@contract(
    "pad-is-eos",
    trainers=ALL,
    exempt=EXEMPT["plain text"] | EXEMPT["padding with EOS"],
    pad_is_eos=True,
    needs_of=since("telling padding from EOS", rloo="0.22"),
)
@contract("no-bos", trainers=ALL, exempt=EXEMPT["plain text"], bos=False)
@contract(
    "left-padding",
    trainers=ALL,
    exempt=EXEMPT["plain text"] | EXEMPT["left padding"],
    padding_side="left",
)
def test_plain_text(tiny, **kind):
    """No second BOS, one final EOS that is trained on, and no loss on padding or the prompt."""
    name = tiny.case.trainer
    tokenizer = tiny.tokenizer(
        **{"padding_side": "left" if name in ALL_ONLINE else "right", **kind}
    )
    rows = tiny.rows(8, tokenizer)
    if name == "sft":
        # Releases differ on purpose in whether they add EOS to plain text, so the text has its own.
        rows = [{"text": row["text"] + EOS} for row in rows]

    rows = trained(tiny, rows, tokenizer=tokenizer)

    # DPO and the online trainers add no BOS to plain text in some releases, on purpose.
    if tokenizer.bos_token and name not in ("dpo", *ALL_ONLINE):
        invariants.equal("a row starts with BOS", {words[0] for words, _ in rows}, {BOS})
    check(tiny, rows, masked=name != "sft", pad_is_eos=tokenizer.pad_token == EOS)


@contract(
    "conversational",
    trainers=ALL,
    exempt=EXEMPT["conversations"],
    needs_of=since(
        "conversational data",
        sft="0.7.10",
        dpo="0.12",
        kto="0.12",
        orpo="0.12",
        cpo="0.12",
        reward="0.12",
        online_dpo="0.11",
        rloo="0.22",
        bco="0.12",
    ),
)
def test_conversations(tiny):
    """The same holds for conversations, where the template and the tokenizer each add a BOS."""
    rows = trained(tiny, tiny.rows(8, chat=True))

    for words, _ in rows:
        invariants.equal("padding is not attended to", words[:1].count(PAD), 0)
        invariants.equal("a conversation starts with one BOS", words[:2].count(BOS), 1)
    check(tiny, rows, masked=tiny.case.trainer != "sft")


@contract("prompt-masked", trainers=["sft"], needs=[Option("completion_only_loss")], chat=False)
@contract("prompt-masked-chat", trainers=["sft"], needs=[Option("completion_only_loss")], chat=True)
def test_prompt_is_masked(tiny, chat=False):
    """Given prompts and completions, SFT learns from the completions alone."""
    rows = [{"prompt": data.prompt(row), "completion": data.answer(row)} for row in range(8)]

    check(tiny, trained(tiny, [data.as_chat(row) if chat else row for row in rows]), masked=True)


def trained(tiny, rows, **options):
    """Each row that the model was fed, as words, with the positions that a gradient reached."""
    if tiny.case.trainer in ALL_ONLINE:
        # Enough samples that some end in EOS, and that some rewards differ.
        options |= {"per_device_train_batch_size": 8 // tiny.ranks.count // 2 * 2 or 2}
        options |= {"max_new_tokens": 12, "max_steps": 1}
        options |= {"stop_token": "eos"} if tiny.takes("stop_token") else {}
    trainer = tiny.train(tiny.trainer(train_dataset=tiny.dataset(rows), **options))
    return [([TOKENS[id] for id in row.ids], row) for row in tiny.fed(trainer)]


def check(tiny, rows, *, masked, pad_is_eos=False):
    name = tiny.case.trainer
    for words, row in rows:
        text = " ".join(words)
        start = words.index("assistant" if words[: words.index("are")].count("user") else "are") + 1
        once = words[:start].count(BOS) <= 1
        invariants.holds("there is no second BOS", once, expected="one BOS at most", observed=text)
        invariants.equal("no loss comes from padding", row.padding_reached, 0)
        if name == "reward":
            # transformers scores the last token that is not the pad token, which may be EOS.
            last = len(words) - 1 - (pad_is_eos and words[-1] == EOS)
            invariants.equal("the last token is scored", row.reached, (last,))
            continue
        # The gradient at a position comes from the token after it.
        learnt = [position + 1 for position in row.reached]
        if name in ALL_ONLINE:
            # Completions are sampled, and one that is no better than its sibling teaches nothing.
            end = words.index(EOS, start) + 1 if EOS in words[start:] else len(words)
            beyond = [position for position in learnt if position >= end and end < len(words)]
            invariants.equal("nothing after EOS is trained on", beyond, [])
            # PPO's loop ends a completion at a sampled pad token, which may come before EOS.
            if learnt and EOS in words[start:] and not row.has_gaps:
                invariants.equal("EOS is trained on", end - 1 in learnt, True)
        else:
            invariants.equal("padding is not attended to", words.count(PAD), 0)
            ends = words.count(EOS) == 1 and words[-1] == EOS
            invariants.holds("a row ends in one EOS", ends, expected="one final EOS", observed=text)
            invariants.equal(
                "no loss comes from padding", [p for p in learnt if p >= len(words)], []
            )
            invariants.equal("EOS is trained on", len(words) - 1 in learnt, True)
            answer = list(range(start, len(words)))
            invariants.equal("the answer is trained on", [p for p in learnt if p >= start], answer)
        # ORPO's paper puts its language-model loss on the whole chosen text.
        if masked and name != "orpo":
            # Releases differ on purpose in which side the assistant's role marker belongs to.
            prompt = [p for p in learnt if p < start and words[p] != "assistant"]
            invariants.equal("the prompt is not trained on", prompt, [])
