import io
import re

import msgspec
import pytest
from rich.console import Console

from trl_compat.report.terminal import MAX_LISTED, print_table, print_verdict
from trl_compat.results.verdict import judge


def printed(show, *arguments, width=100, encoding="utf-8", colour=False):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    show(*arguments, Console(file=stream, width=width, force_terminal=colour))
    stream.seek(0)
    return stream.read()


def verdict_of(results, **options):
    return printed(print_verdict, results, judge(results, ()), **options)


def test_each_result_has_its_place_without_colour(sample):
    lines = printed(print_table, sample).splitlines()

    assert lines[0] == "trl           0.9.6   0.12.1  0.13.0.dev0@0123456"
    assert [line.rstrip() for line in lines[4:7]] == [
        "ppo-save         -               B",
        "sft-columns   B✓ B✓   x       ~  ?",
        "dpo-resume    b✓              F",
    ]
    assert lines[8].startswith("Each cell: single on cuda, then ddp on cpu.")
    assert "  b blocked      another known bug struck first" in lines


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize(("stacks", "cases"), [(8, 12), (275, 12), (8, 170), (30, 40)])
def test_every_result_is_shown_within_the_width(matrix, stacks, cases, width):
    text = printed(print_table, matrix(stacks, cases), width=width)

    assert max(map(len, text.splitlines())) <= width
    assert text.count("✓") == stacks * cases * 4 + 1


def test_eight_stacks_fit_one_block_of_80_columns(matrix):
    assert printed(print_table, matrix(8, 12), width=80).count("transformers") == 1


def test_many_stacks_get_one_line_each_in_the_order_of_their_versions(matrix):
    text = printed(print_table, matrix(275, 12), width=80)

    assert re.findall(r"^0\.(\d+)\.1 +4\.36\.2", text, re.MULTILINE) == list(map(str, range(25)))


def test_an_ascii_terminal_gets_ascii(sample, hostile):
    assert "B+ B+" in printed(print_table, sample, encoding="ascii")
    hostile.results[1] = msgspec.structs.replace(hostile.results[1], reason="é")
    assert "\\xe9" in verdict_of(hostile, encoding="ascii")


def test_the_verdict_gives_counts_surprises_and_causes(sample):
    text = " ".join(verdict_of(sample).split())

    assert "12 results: 3 pass, 3 bug, 1 blocked, 1 fail," in text
    assert "(1 reused)" in text
    assert "dpo-resume on trl 0.13.0.dev0@0123456, transformers 4.46.3 (single, cuda, st" in text
    assert "no known bug explains. the weights differ" in text
    assert "Repeats disagreed. pass, then fail" in text
    assert "1 result: No space left on device" in text


@pytest.mark.parametrize(
    ("outcome", "last"),
    [
        ("pass", "Exit 0. All as expected."),
        ("fail", "Exit 1. 8 results did not come out as expected."),
        ("not-run", "Exit 3. Could not tell: 8 results"),
        ("unsupported", "Exit 3. Could not tell: nothing ran."),
    ],
)
def test_the_last_line_explains_the_exit_code(matrix, outcome, last):
    assert verdict_of(matrix(1, 2, outcome), width=40).splitlines()[-1].startswith(last)


def test_one_cause_is_told_once(matrix):
    assert verdict_of(matrix(1, 12, "unresolvable")).count("contradict") == 1
    assert "48 results: no cause was recorded" in verdict_of(matrix(1, 12, "not-run"))


def test_a_flood_of_surprises_is_cut_short(matrix):
    assert "And 5 more" in verdict_of(matrix(1, MAX_LISTED + 5, "fail"))


def test_text_is_never_markup_or_an_escape(hostile):
    text = printed(print_table, hostile, colour=True) + verdict_of(hostile, colour=True)

    assert "[/x]<script>" in text
    assert re.sub(r"\x1b\[[\d;]*m|\n", "", text).isprintable()


def test_no_results(matrix):
    assert printed(print_table, matrix(0, 0)) == "No results.\n"
