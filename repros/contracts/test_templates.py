"""With a real tokenizer, the tokens and masks are those that the template and options promise."""

from trl_compat.kit import (
    Option,
    Versions,
    invariants,
    one_step,
    promised,
    samples,
    since,
    subwords,
    templates,
)
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import PAIRED, READING, text_contract

SFT = ["sft"]
MASKS = Option("completion_only_loss")
ASSISTANT = Option("assistant_only_loss")
#: SFT has always padded with EOS where there is no pad token.
PADS = {
    name: [Says("processing_class", "not set a padding token", "a default pad token")]
    for name in READING[1:]
}
ARGUMENTS = since(
    "a column of template arguments",
    sft="0.19",
    **dict.fromkeys(("dpo", "kto", "orpo", "cpo", "reward"), "0.24"),
)
TOOLS = since("a column of tools", sft="0.19", dpo="0.29", kto="1.8", reward="0.24")
ENCODED = since("tools as JSON text", sft="0.29", dpo="0.29", kto="1.8", reward="0.29")
EXPLICIT = since("an explicit prompt", reward="0.24")


def test_tokens(tiny, kind="chat", style="chatml", pad="own", dataset_type="", **options):
    """Each row is fed as its text's own tokens, and just the promised ones are trained on."""
    given, tokenizer = samples.made(kind), one_step.tokenizer_for(style, pad, **options)
    expected = one_step.expected(tiny, tokenizer, given, dataset_type, **options)
    data = one_step.dataset(tiny, given, dataset_type)

    trainer = one_step.run(tiny, tokenizer, data, **options)

    promised.check(tokenizer, tiny.fed(trainer), expected, scores=tiny.case.trainer == "reward")


def declare(*args, **kwargs):
    text_contract(*args, **kwargs)(test_tokens)


# Tokenizers and templates
declare("bpe", READING, kind="plain", core=True)
declare("sentencepiece", READING, kind="plain", style="inst")
declare("chatml", READING, core=True)
declare("header-template", READING, style="header")
declare("inst-template", READING, style="inst")
declare("reasoning-template", READING, kind="reasoned", style="reasoning")
declare("chat-pad-is-eos", READING, pad="eos")
declare("no-pad", READING, needs_of=PADS, kind="plain", pad="none")
declare("merged-boundary", PAIRED, kind="merging")
declare("merged-boundary-once", PAIRED, kind="merging-once")
declare("merged-boundary-sentencepiece", PAIRED, kind="merging", style="inst")

# Dataset types
for suffix, kind in (("", "plain"), ("-chat", "chat")):
    core = {"core": kind == "chat", "kind": kind}
    declare(f"implicit-prompt{suffix}", PAIRED, dataset_type="implicit", **core)
    declare(f"paired{suffix}", ["kto"], dataset_type="preference", **core)
    declare(
        f"explicit-prompt{suffix}", ["reward"], needs_of=EXPLICIT, dataset_type="preference", **core
    )

# Further columns
declare("template-arguments", READING, needs_of=ARGUMENTS, kind="arguments", core=["sft", "dpo"])
declare("tools-column", TOOLS, needs_of=TOOLS, kind="tools", core=["sft", "dpo"])
declare("tools-column-mixed", TOOLS, needs_of=TOOLS, kind="mixed-tools")
declare("tools-column-json", TOOLS, needs_of=ENCODED, kind="encoded-tools")
declare("tool-turns", list(TOOLS), kind="tool-answers")
declare("calls-without-content", list(TOOLS), kind="calls-without-content")
declare(
    "completion-calls-without-content",
    SFT,
    MASKS,
    kind="calls-without-content",
    dataset_type="completion",
)
declare(
    "implicit-template-arguments",
    ["dpo", "kto"],
    needs_of=ARGUMENTS,
    kind="arguments",
    dataset_type="implicit",
)
declare("paired-tools-column", ["kto"], needs_of=TOOLS, kind="tools", dataset_type="preference")

# Edge values
declare("short-answers", READING, kind="short", core=True)
declare("empty-turn", READING, kind="short-chat")
declare("one-row", READING, kind="one")

# SFT's masks
for name, arguments in {
    "bpe": {"kind": "plain"},
    "sentencepiece": {"kind": "plain", "style": "inst"},
    "merged-boundary": {"kind": "merging"},
    "chatml": {"core": True},
    "header-template": {"style": "header"},
    "inst-template": {"style": "inst"},
    "reasoning-template": {"kind": "reasoned", "style": "reasoning"},
    "pad-is-eos": {"pad": "eos"},
    "template-arguments": {"kind": "arguments", "needs_of": ARGUMENTS},
    "tools-column": {"kind": "tools", "needs_of": TOOLS},
    "short-answers": {"kind": "short"},
    "unmasked": {"completion_only_loss": False},
}.items():
    declare(f"completion-{name}", SFT, MASKS, dataset_type="completion", **arguments)

for name, arguments in {
    "chatml": {"core": True},
    "header-template": {"style": "header"},
    "inst-template": {"style": "inst"},
    "pad-is-eos": {"pad": "eos"},
    "tools-column": {"kind": "tools"},
    "template-arguments": {"kind": "arguments"},
    "completion": {"kind": "tool-answers", "dataset_type": "completion"},
    "completion-unmasked": {"dataset_type": "completion", "completion_only_loss": False},
}.items():
    declare(f"assistant-only-{name}", SFT, ASSISTANT, assistant_only_loss=True, **arguments)


JSON_TYPE = Versions("datasets>=4.7", "columns of JSON came with datasets 4.7")


@text_contract("json-columns", list(TOOLS), JSON_TYPE, needs_of=TOOLS)
def test_json_columns(tiny):
    """Messages and tools that `datasets` stores as JSON give the same tokens as any others."""
    given, tokenizer = samples.made("mixed-tools"), subwords.tokenizer()
    rows = samples.rows(given, samples.TYPES[tiny.case.trainer])

    trainer = one_step.run(tiny, tokenizer, samples.dataset(rows, as_json=True))

    expected = one_step.expected(tiny, tokenizer, given)
    promised.check(tokenizer, tiny.fed(trainer), expected, scores=tiny.case.trainer == "reward")


@text_contract("chat-ends-once", READING)
@text_contract("text-ends-once", READING, kind="plain")
def test_ends_once(tiny, kind="chat"):
    """No EOS is added to a text that has one, or to a ChatML turn, where a newline follows it."""
    given, tokenizer = samples.made(kind), subwords.tokenizer()
    if kind == "plain":
        given = [
            {**s, **{side: s[side] + tokenizer.eos_token for side in samples.SIDES}} for s in given
        ]

    trainer = one_step.run(tiny, tokenizer, one_step.dataset(tiny, given))

    for row in tiny.fed(trainer):
        promised.ends_once(tokenizer, row.ids)


@text_contract("assistant-only-unmarked", SFT, ASSISTANT, dataset_type="text")
@text_contract("assistant-only-unmarked-completion", SFT, ASSISTANT, dataset_type="completion")
def test_template_without_markers(tiny, dataset_type="text"):
    """With no generation markers, assistant-only loss is refused or finds the turns by itself."""
    given, options = samples.chats(), {"assistant_only_loss": True}
    marked = subwords.tokenizer(marked=True)
    data = one_step.dataset(tiny, given, dataset_type)
    try:
        trainer = one_step.build(tiny, subwords.tokenizer(), data, **options)
    except (RuntimeError, ValueError) as refusal:
        said = "generation" in str(refusal)
        invariants.holds(
            "a refusal names its cause", said, expected="the markers", observed=refusal
        )
        return

    tiny.train(trainer)

    expected = one_step.expected(tiny, marked, given, dataset_type, **options)
    promised.check(marked, tiny.fed(trainer), expected)


@text_contract("eos-token", ["sft", "reward"], Option("eos_token"), core=True)
def test_eos_token(tiny):
    """Plain text ends in the token that `eos_token` names."""
    given, end = samples.plain(), subwords.STYLES["header"].end_of_turn
    tokenizer, wanted = subwords.tokenizer("header"), subwords.tokenizer("header")
    wanted.eos_token = end

    trainer = one_step.run(tiny, tokenizer, one_step.dataset(tiny, given), eos_token=end)

    fed = tiny.fed(trainer)
    promised.check(
        wanted, fed, one_step.expected(tiny, wanted, given), scores=tiny.case.trainer == "reward"
    )
    for row in fed:
        promised.ends_once(wanted, row.ids)


@text_contract("template-file", ["sft", "reward"], Option("chat_template_path"), core=True)
@text_contract(
    "template-file-assistant-only",
    SFT,
    Option("chat_template_path"),
    ASSISTANT,
    assistant_only_loss=True,
)
def test_template_from_a_file(tiny, **options):
    """The template in the file at `chat_template_path` replaces the tokenizer's."""
    given, wanted = samples.chats(), one_step.tokenizer_for("chatml", **options)
    file = tiny.folder / "template.jinja"
    file.write_text(wanted.chat_template, encoding="utf-8")
    tokenizer = subwords.build(subwords.STYLES["chatml"], templates.template("inst"))
    data = one_step.dataset(tiny, given)

    trainer = one_step.run(tiny, tokenizer, data, chat_template_path=str(file), **options)

    expected = one_step.expected(tiny, wanted, given, **options)
    promised.check(wanted, tiny.fed(trainer), expected, scores=tiny.case.trainer == "reward")


@text_contract("template-cloned", ["sft", "reward"], Option("chat_template_path"))
def test_template_from_another_tokenizer(tiny):
    """Another tokenizer's template comes with its special tokens and its EOS."""
    given, source, tokenizer = samples.chats(), subwords.tokenizer(), subwords.tokenizer("header")
    source.save_pretrained(str(tiny.folder / "source"))
    data = one_step.dataset(tiny, given)
    options = {"chat_template_path": str(tiny.folder / "source")}

    trainer = one_step.run(tiny, tokenizer, data, **options)

    cloned = trainer.processing_class
    invariants.equal("the template is cloned", cloned.chat_template, source.chat_template)
    invariants.equal("EOS is cloned", cloned.eos_token, source.eos_token)
    for marker in ("<|im_start|>", "<|im_end|>"):
        invariants.equal("a special token stays whole", cloned.tokenize(marker), [marker])
    expected = one_step.expected(tiny, cloned, given)
    promised.check(cloned, tiny.fed(trainer), expected, scores=tiny.case.trainer == "reward")
