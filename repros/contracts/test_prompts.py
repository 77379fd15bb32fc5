"""A trainer that generates starts from the prompt's tokens, and learns from those it sampled."""

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, spy, subwords
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import REPLIES, WRITING, text_contract

GROUPED = ["rloo", "grpo"]
ARGUMENTS = Option("chat_template_kwargs")
PADS = Says("processing_class", "not set a padding token", "a default pad token")
PROMPT_LIMIT = Says("max_prompt_length", "^(?!.*[Dd]eprecated).", "a limit for prompts")
TONE = {"chat_template_kwargs": {"tone": "good"}}


@text_contract("bpe", WRITING, kind="plain", core=True)
@text_contract("sentencepiece", WRITING, kind="plain", style="inst")
@text_contract("merged-boundary", WRITING, kind="merging")
@text_contract("chatml", WRITING, core=True)
@text_contract("header-template", WRITING, style="header")
@text_contract("inst-template", WRITING, style="inst")
@text_contract("reasoning-template", WRITING, kind="reasoned", style="reasoning")
@text_contract("chat-pad-is-eos", WRITING, pad="eos")
@text_contract("no-pad", WRITING, PADS, pad="none")
@text_contract(
    "tool-turns",
    WRITING,
    needs_of=since("a prompt that ends in a tool's result", **dict.fromkeys(WRITING, "0.26")),
    kind="tools",
)
@text_contract("template-arguments", GROUPED, ARGUMENTS, core=True, **TONE)
@text_contract("prompt-limit", GROUPED, PROMPT_LIMIT, max_prompt_length=16)
@text_contract("padded-to-multiple", GROUPED, Option("pad_to_multiple_of"), pad_to_multiple_of=17)
@text_contract("one-row", WRITING, kind="one")
@text_contract("short-answers", WRITING, kind="short", replies=("", " bad"), core=True)
@text_contract("empty-turn", WRITING, replies=("", " bad"))
@text_contract("long-answers", WRITING, replies=(" good" * 20, " bad"))
@text_contract("answers-at-the-limit", WRITING, replies=(" good" * 12, " bad" * 11))
def test_generation(tiny, kind="chat", style="chatml", pad="own", replies=REPLIES, **options):
    """It generates from each prompt's tokens, and trains on the sampled ones up to EOS."""
    given, tokenizer = samples.made(kind), subwords.tokenizer(style, pad=pad)
    given = [{key: sample[key] for key in ("prompt", *samples.SIDES)} for sample in given]
    trainer = one_step.build(tiny, tokenizer, one_step.dataset(tiny, given), len(given), **options)
    script = one_step.script(tiny, trainer, tokenizer, replies)

    tiny.train(trainer)

    check_prompts(tokenizer, script, given, options)
    check_training(tiny, trainer, tokenizer, script)


@text_contract("end-of-turn", WRITING)
def test_end_of_turn(tiny):
    """A reply ends at the end of its turn, where the model stops at that token besides EOS."""
    tokenizer, end = subwords.tokenizer("header"), subwords.STYLES["header"].end_of_turn
    model = tiny.model(tokenizer)
    stops = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids(end)]
    model.generation_config.eos_token_id = stops
    trainer = one_step.build(tiny, tokenizer, one_step.dataset(tiny, samples.chats()), model=model)
    script = one_step.script(tiny, trainer, tokenizer, end=end)

    tiny.train(trainer)

    check_training(tiny, trainer, tokenizer, script)


def check_prompts(tokenizer, script, given, options):
    expected = []
    for sample in given:
        text, starts = sample["prompt"], [False, True]  # Releases differ on BOS for plain text.
        if not isinstance(text, str):
            arguments = options.get("chat_template_kwargs", {})
            text = promised.render(tokenizer, sample, text, add_generation_prompt=True, **arguments)
            starts = [False]
        kept = slice(-options.get("max_prompt_length", 0), None)
        expected.append(
            [tuple(tokenizer(text, add_special_tokens=s)["input_ids"][kept]) for s in starts]
        )
    allowed = [ids for each in expected for ids in each]
    for context, _, padded_after in script.exchanges:
        invariants.equal("prompts are padded on the left", padded_after, False)
        promised.same("it generates from the prompt's tokens", tokenizer, context, allowed)
    counts = [sum(exchange.context in each for exchange in script.exchanges) for each in expected]
    invariants.equal("each prompt is answered twice", counts, [2] * len(given))


def check_training(tiny, trainer, tokenizer, script):
    expected = []
    for context, reply, _ in script.exchanges:
        ids = context + reply[: one_step.REPLY_LIMIT]
        answer = frozenset(range(len(context), len(ids)))
        expected.append([promised.Reading(ids, answer, answer)])
    promised.check(tokenizer, tiny.fed(trainer), expected)


OWN_TOKENIZER = Option("reward_tokenizer")


@text_contract("scored-text", WRITING, kind="plain")
@text_contract("scored-chat", WRITING, core=True)
@text_contract("scored-with-bos", WRITING, style="header")
@text_contract("scored-by-other-template", WRITING, OWN_TOKENIZER, reward_style="inst")
@text_contract("scored-template-arguments", GROUPED, ARGUMENTS, **TONE)
def test_reward_model_input(tiny, kind="chat", style="chatml", reward_style="", **options):
    """A reward model reads each prompt with its reply, through its own tokenizer and template."""
    given, tokenizer = samples.made(kind), subwords.tokenizer(style)
    theirs = subwords.tokenizer(reward_style or style)
    scorer, read = tiny.scorer(theirs), []
    spy.note_inputs(scorer, read)
    data = one_step.dataset(tiny, given)

    one_step.run(tiny, tokenizer, data, reward_model=scorer, reward_tokenizer=theirs, **options)

    if kind == "plain":  # Releases differ on purpose in whether BOS and EOS are scored.
        texts = sorted(theirs.batch_decode([list(ids) for ids in read], skip_special_tokens=True))
        expected = sorted(sample["prompt"] + reply for sample in given for reply in REPLIES)
        invariants.equal("the reward model reads the prompt and the reply", texts, expected)
        return
    arguments = options.get("chat_template_kwargs", {})
    chats = [[*s["prompt"], samples.turn("assistant", reply)] for s in given for reply in REPLIES]
    texts = [promised.render(theirs, {}, chat, **arguments) for chat in chats]
    expected = theirs(texts, add_special_tokens=False)["input_ids"]
    for ids in read:
        promised.same("the reward model reads the prompt and the reply", theirs, ids, expected)
    invariants.equal("each reply is scored once", sorted(map(list, read)), sorted(expected))
