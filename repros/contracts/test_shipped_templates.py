"""What trl makes of the chat templates that it knows holds for each of them."""

from trl_compat.kit import invariants, samples, shipped
from trl_compat.kit.documented import Utility, takes, utility
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.samples import call, turn
from trl_compat.kit.shipped import Parses, Ships

ASKED = [turn("user", "cats are")]
CALLING = turn("assistant", "", tool_calls=[call("count", animal="fish")])
RESULT = turn("tool", "mice", name="count")
TOOLS = [samples.tool("count", "animal")]


def for_training(group):
    """Each template's name, its tokenizer, and the template that trl would train with."""
    found = []
    for name, tokenizer in shipped.tokenizers(group):
        try:
            found.append(
                (
                    name,
                    tokenizer,
                    utility("get_training_chat_template")(tokenizer) or tokenizer.chat_template,
                )
            )
        except ValueError as refusal:
            said = "not supported" in str(refusal)
            invariants.holds(
                "a refusal names its cause", said, expected="a reason", observed=refusal
            )
    return found


def calls_tools(tokenizer):
    from jinja2 import TemplateError

    try:
        text = tokenizer.apply_chat_template([*ASKED, CALLING, RESULT], tokenize=False)
    except (TemplateError, TypeError):
        return False
    return "fish" in text and "mice" in text


def test_same_text(tiny, group="qwen3"):
    """A training template renders a prompt, and a first answer, as the model's own does."""
    reasoned = turn("assistant", "good", reasoning_content="quite so", thinking="quite so")
    inline = turn("assistant", "<think>\nquite so\n</think>\n\ngood")
    for name, tokenizer, training in for_training(group):
        chats = [
            ASKED,
            *([*ASKED, answer] for answer in (turn("assistant", "good"), reasoned, inline)),
        ]
        options = [{"conversation": chat, "add_generation_prompt": chat is ASKED} for chat in chats]
        if calls_tools(tokenizer):
            options.append({"conversation": [*ASKED, CALLING], "tools": TOOLS})
        for each in options:
            own, found = (
                tokenizer.apply_chat_template(**each, tokenize=False, chat_template=template)
                for template in (None, training)
            )
            # On purpose, it may keep reasoning that was dropped, or end a turn that had no end.
            if "quite so" in found and "quite so" not in own:
                continue
            if found.removeprefix(own) in tokenizer.get_added_vocab():
                found = own
            shown = {"expected": f"{name}: {own[-200:]!r}", "observed": repr(found[-200:])}
            invariants.holds("a training template renders the same text", found == own, **shown)


def test_assistant_masks(tiny, group="qwen3"):
    """Its markers cover each answer and the token that ends it, and nothing that the user said."""
    chat = [*ASKED, turn("assistant", "good"), turn("user", "dogs are"), turn("assistant", "bad")]
    for name, tokenizer, training in for_training(group):
        encoded = tokenizer.apply_chat_template(
            chat, chat_template=training, return_dict=True, return_assistant_tokens_mask=True
        )
        ids, mask = encoded["input_ids"], encoded["assistant_masks"]
        learnt = tokenizer.decode([id for id, on in zip(ids, mask) if on])
        shown = {"expected": f"{name}: the answers", "observed": repr(learnt)}
        invariants.holds("the prompt is not trained on", " are" not in learnt, **shown)
        for answer in ("good", "bad"):
            invariants.holds("the answer is trained on", answer in learnt, **shown)
        for ending in learnt.partition("good")[2].split("bad"):
            invariants.holds("the end of a turn is trained on", ending.strip(), **shown)


def test_prefixes(tiny, group="qwen3"):
    """With a training template, a tool's result changes nothing that comes before it."""
    for name, tokenizer, training in for_training(group):
        if calls_tools(tokenizer):
            before, after = (
                tokenizer.apply_chat_template(chat, chat_template=training, tokenize=False)
                for chat in ([*ASKED, CALLING], [*ASKED, CALLING, RESULT])
            )
            shown = {"expected": f"{name}: {before[-200:]!r}", "observed": repr(after[-250:])}
            invariants.holds("a tool's result keeps the prefix", after.startswith(before), **shown)


ANSWERS = {
    "text": [turn("assistant", "very good"), turn("assistant", "é🐈 {so}\n\ngood")],
    "calls": [
        CALLING,
        turn("assistant", "", tool_calls=[call("count", animal='a "fish", {so} é')]),
        turn("assistant", "", tool_calls=[call("count")]),
        turn(
            "assistant", "", tool_calls=[call("count", animal="fish"), call("count", animal="owls")]
        ),
    ],
}


def test_parses_back(tiny, group="qwen3", answers="text"):
    """An answer that the template has rendered is parsed back to its text and tool calls."""
    from jinja2 import TemplateError

    for name, tokenizer in shipped.tokenizers(group):
        try:
            utility("add_response_schema")(tokenizer)
        except ValueError:  # It has no schema for this template, or none for this transformers.
            continue
        for answer in ANSWERS[answers]:
            try:
                prompt, text = shipped.reply(tokenizer, ASKED, answer)
            except (TemplateError, TypeError):  # Some templates take one call at a time.
                continue
            calls = [each["function"] for each in answer.get("tool_calls", [])]
            if not text or text.count("count") < len(calls):
                continue
            prefix, ids = (
                tokenizer(t, add_special_tokens=False)["input_ids"] for t in (prompt, text)
            )
            context = {"prefix": prefix} if takes("parse_response", "prefix") else {}

            parsed = utility("parse_response")(tokenizer, ids, **context)

            found = [each["function"] for each in parsed.get("tool_calls") or []]
            invariants.equal(
                "what is rendered parses back",
                (name, parsed["content"].strip(), found),
                (name, answer["content"], calls),
            )


for group in shipped.GROUPS:
    name, ships = group.replace("_", "-"), Ships(group)
    text_contract(f"{name}-training-text", ["sft"], ships, group=group)(test_same_text)
    text_contract(
        f"{name}-training-masks", ["sft"], ships, Utility("has_generation_markers"), group=group
    )(test_assistant_masks)
    text_contract(f"{name}-training-prefix", ["grpo"], ships, group=group)(test_prefixes)
    for answers in ANSWERS:
        declare = text_contract(
            f"{name}-parses-{answers}", ["grpo"], ships, Parses(), group=group, answers=answers
        )
        declare(test_parses_back)
