"""Chat templates in the common styles, written for these cases.

Each renders system turns, a list of tools, tool calls and their results, and takes the argument
`tone`. `marked` keeps the generation markers, which say what the assistant wrote.
"""

from __future__ import annotations

START, END = "{% generation %}", "{% endgeneration %}"

# Arrow fills a key that only some rows have with None, so lists are tested for truth.
_PREAMBLE = (
    "{% if tone %}{{ 'Be ' + tone + '.\\n' }}{% endif %}"
    "{% for tool in tools or [] %}"
    "{{ 'Tool ' + tool['function']['name'] + ':' }}"
    "{% for name, _ in tool['function']['parameters']['properties'] | dictsort %}"
    "{{ ' ' + name }}"
    "{% endfor %}{{ '\\n' }}"
    "{% endfor %}"
)
_ANSWER = (
    "{{ turn['content'] or '' }}"
    "{% for call in turn['tool_calls'] or [] %}"
    "{{ '<call>' + call['function']['name'] }}"
    "{% for name, value in call['function']['arguments'] | dictsort %}"
    "{{ ' ' ~ name ~ '=' ~ value }}"
    "{% endfor %}{{ '</call>' }}"
    "{% endfor %}"
)
_THOUGHT = (
    "{% if loop.last and turn['reasoning_content'] %}"
    "{{ '<think>' + turn['reasoning_content'] + '</think>' }}"
    "{% endif %}"
)


def _with_headers(before: str, after: str, end: str, gap: str, thought: str = "") -> str:
    """A turn is its role between `before` and `after`, its text, `end` and `gap`."""

    def header(role: str) -> str:
        return "{{ '" + before + "' + " + role + " + '" + after + "' }}"

    ending, space = "{{ '" + end + "' }}", "{{ '" + gap + "' }}"
    parts = [
        "{% if tone or tools %}" + header("'system'") + _PREAMBLE + ending + space + "{% endif %}",
        "{% for turn in messages %}" + header("turn['role']"),
        "{% if turn['role'] == 'assistant' %}" + START + thought + _ANSWER + ending + END,
        "{% else %}{{ turn['content'] }}" + ending + "{% endif %}" + space + "{% endfor %}",
        "{% if add_generation_prompt %}" + header("'assistant'") + "{% endif %}",
    ]
    return "".join(parts)


_CHATML = ("<|im_start|>", "\\n", "<|im_end|>", "\\n")
_TEMPLATES = {
    "chatml": _with_headers(*_CHATML),
    # It keeps the reasoning of the last turn alone. Its generation prompt opens a reasoning block,
    # so a prompt is no prefix of a conversation whose answer has none.
    "reasoning": _with_headers(*_CHATML, thought=_THOUGHT)
    + "{% if add_generation_prompt %}{{ '<think>' }}{% endif %}",
    "header": "{{ bos_token }}"
    + _with_headers("<|start_header_id|>", "<|end_header_id|>\\n\\n", "<|eot_id|>", ""),
    # It has no generation prompt.
    "inst": "{{ bos_token }}"
    + _PREAMBLE
    + "{% for turn in messages %}"
    + ("{% if turn['role'] == 'assistant' %}" + START + "{{ ' ' }}" + _ANSWER + "{{ eos_token }}")
    + (END + "{% elif turn['role'] == 'user' %}{{ '[INST] ' + turn['content'] + ' [/INST]' }}")
    + "{% else %}{{ '(' + turn['content'] + ') ' }}{% endif %}{% endfor %}",
}


def template(style: str, *, marked: bool = False) -> str:
    whole = _TEMPLATES[style]
    return whole if marked else whole.replace(START, "").replace(END, "")
