"""The page as a reader without JavaScript gets it. The rest is in test_in_browser.py."""

from html.parser import HTMLParser

import msgspec
import pytest

from tests.jobs.conftest import rehearsal
from trl_compat.jobs.record import Crash
from trl_compat.report import html
from trl_compat.report.page.rehearsal import SideBySide
from trl_compat.results.verdict import judge


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.elements, self.text = [], ""
        self.source = html.render(results, judge(results, ()))
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data if self.lasttag not in ("script", "style") else ""

    def squares(self):
        return [attrs for tag, attrs in self.elements if tag == "a" and "title" in attrs]


def test_it_says_when_on_what_and_against_which_declaration(sample):
    text = Page(sample).text

    for fact in [
        "2026-01-31T09:00:00Z, quick, shard 1/2",
        "Example CPU, 2 cores, 7.8 GB, 1 x Example GPU",
        "Raw text reaches the collator.",
        "trl>=0.7.8,<0.10",
        "It fails in a way that no known bug explains.",
    ]:
        assert fact in text
    assert "Nothing here ran on a GPU" not in text


def test_it_says_when_no_gpu_was_used(matrix):
    assert "Nothing here ran on a GPU" in Page(matrix(1, 1)).text


@pytest.mark.parametrize(
    ("outcome", "state"),
    [
        ("pass", "clean"),
        ("fail", "all"),
        *((outcome, outcome) for outcome in ("unsupported", "unresolvable", "not-run", "flaky")),
    ],
)
def test_each_pair_has_a_square_for_stock_and_for_fixed(matrix, outcome, state):
    assert [one["class"] for one in Page(matrix(20, 2, outcome)).squares()] == [state] * 40


def test_a_square_where_few_cases_ran_is_no_clean_bill(matrix):
    results = matrix(2, 12)
    thin, case = results.results[0].stack, results.results[0].case
    results.results = [r for r in results.results if r.stack != thin or r.case == case]

    assert sorted({one["class"] for one in Page(results).squares()}) == ["clean", "clean thin"]


def test_a_square_tells_of_what_did_not_run(matrix):
    results = matrix(1, 2)
    results.results[0] = msgspec.structs.replace(results.results[0], outcome="not-run")

    page = Page(results)

    assert "3 of 3 pass, 1 could not tell" in page.squares()[0]["title"]
    assert "✓?" in page.text


def test_many_releases_are_joined_by_minor(matrix):
    assert Page(matrix(31 * 11, 1)).squares()[0]["title"].startswith("trl 0.30, transformers 4.46:")


def test_hostile_text_stays_text(hostile):
    page = Page(hostile)

    assert "[/x]<script>a|b`c\\x1b" in page.text
    assert page.source.count("<script") == page.source.count("</script") == 6
    assert page.source.replace("\n", "").isprintable()
    assert all(
        attrs["href"][0] == "#" for tag, attrs in page.elements if "href" in attrs and tag == "a"
    )


def test_no_results(matrix):
    assert "No results" in Page(matrix(0, 0)).text


def test_a_rehearsal_that_crashed_or_diverged_is_still_shown(gate_page):
    crashed = gate_page(rehearsal(), rehearsal(crashes={"run": Crash("TypeError: no")}))
    diverged = gate_page(rehearsal(), rehearsal(losses=(3.0, float("nan"))))

    assert "On the new stack this training did not finish" in crashed and "<circle" in crashed
    assert diverged.count("<rect") == 1 and "<td>nan</td>" in diverged


def test_a_dropped_row_does_not_shift_the_pairs_of_a_rehearsal():
    old = rehearsal("<s> ask ask +yes +</s> +</s>", "<s> why why +no +</s> +</s>")
    pair = SideBySide(old.trainings[0], rehearsal("<s> why why +no +</s>").trainings[0], True)

    shown = [["".join(token.text for token in row) for row in rows] for rows in pair.rows()]

    assert shown == [
        [" <s> why why no </s> </s>", " <s> why why no </s>"],
        [" <s> ask ask yes </s> </s>", ""],
    ]
