"""What trl makes of the chat templates that it knows holds for each of them."""

import functools

from trl_compat.kit import invariants, samples, shipped
from trl_compat.kit.documented import takes, utility
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.samples import call, turn
from trl_compat.kit.shipped import Parses, Ships, Some

ASKED = [turn("user", "cats are")]
CALLING = turn("assistant", "", tool_calls=[call("count", animal="fish")])
RESULT = turn("tool", "mice", name="count")
TOOLS = [samples.tool("count", "animal")]


@functools.cache
def for_training(group):
    """Each template's name, its tokenizer, and the template that trl would train with."""
    found = []
    for name, tokenizer in shipped.tokenizers(group):
        try:
            training = utility("get_training_chat_template")(tokenizer)
        except ValueError as refusal:
            if "not supported" not in str(refusal):
                raise
        else:
            found.append((name, tokenizer, training or tokenizer.chat_template))
    return found


def patched(group):
    return [each for each in for_training(group) if each[2] != each[1].chat_template]


def marked(group):
    return [each for each in for_training(group) if "endgeneration" in each[2]]


def with_tools(group):
    return [each for each in for_training(group) if calls_tools(each[1])]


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
    for name, tokenizer, training in patched(group):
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
            # On purpose, it may keep reasoning that was dropped, and end the last turn otherwise.
            if "quite so" in found and "quite so" not in own:
                continue
            if not each.get("add_generation_prompt"):
                own, found = shipped.without_ending(own), shipped.without_ending(found)
            shown = {"expected": f"{name}: {own[-200:]!r}", "observed": repr(found[-200:])}
            invariants.holds("a training template renders the same text", found == own, **shown)


def test_assistant_masks(tiny, group="qwen3"):
    """Its markers cover each answer and the token that ends it, and nothing that the user said."""
    chat = [*ASKED, turn("assistant", "good"), turn("user", "dogs are"), turn("assistant", "bad")]
    for name, tokenizer, training in marked(group):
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
    for name, tokenizer, training in with_tools(group):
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


@functools.cache
def rendered(group, answers):
    """Each answer that a template with a response schema can render, with its prompt and text."""
    from jinja2 import TemplateError

    found = []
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
            if text and text.count("count") >= len(answer.get("tool_calls", [])):
                found.append((name, tokenizer, answer, prompt, text))
    return found


def test_parses_back(tiny, group="qwen3", answers="text"):
    """An answer that the template has rendered is parsed back to its text and tool calls."""
    for name, tokenizer, answer, *texts in rendered(group, answers):
        prefix, ids = tokenizer(texts, add_special_tokens=False)["input_ids"]
        context = {"prefix": prefix} if takes("parse_response", "prefix") else {}

        parsed = utility("parse_response")(tokenizer, ids, **context)

        found, expected = (
            (
                name,
                message["content"].strip(),
                [c["function"] for c in message.get("tool_calls") or []],
            )
            for message in (parsed, answer)
        )
        invariants.equal("what is rendered parses back", found, expected)


def declare(test, name, trainer, find, *needs, **arguments):
    """A case for one group of templates, which needs `find` to give some to check."""
    group = arguments["group"]
    needs = (Ships(group), *needs, Some(find, tuple(arguments.values())))
    text_contract(f"{group.replace('_', '-')}-{name}", [trainer], *needs, **arguments)(test)


for group in shipped.GROUPS:
    declare(test_same_text, "training-text", "sft", patched, group=group)
    declare(test_assistant_masks, "training-masks", "sft", marked, group=group)
    declare(test_prefixes, "training-prefix", "grpo", with_tools, group=group)
    for kind in ANSWERS:
        declare(
            test_parses_back,
            f"parses-{kind}",
            "grpo",
            rendered,
            Parses(),
            group=group,
            answers=kind,
        )
