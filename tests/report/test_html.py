from html.parser import HTMLParser

import pytest

from trl_compat.report import html
from trl_compat.results.verdict import judge


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.elements, self.text, self.panels, self._panel = [], "", {}, None
        self.source = html.render(results, judge(results, ()))
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag == "section":
            self._panel = f"#{dict(attrs)['id']}"
            self.panels[self._panel] = ""

    def handle_data(self, data):
        self.text += data
        if self._panel:
            self.panels[self._panel] += data

    def marks(self):
        return [attrs for tag, attrs in self.elements if tag == "a" and "title" in attrs]

    def behind(self, title):
        return "".join(self.panels[m["href"]] for m in self.marks() if m["title"] == title)


def test_the_page_says_when_on_what_and_against_which_declaration(sample):
    text = Page(sample).text

    for fact in [
        "2026-01-31T09:00:00Z, quick, shard 1/2",
        "Example CPU, 2 cores, 7.8 GB, 1 x Example GPU",
        "pillow==10.4.0",
        "trl @ git+https://example.org/trl@0123456789abcdef",
        "Raw text reaches the collator.",
        "trl>=0.7.8,<0.10",
    ]:
        assert fact in text


def test_every_result_has_a_mark_and_only_surprises_stand_out(sample):
    classes = sorted(mark["class"] for mark in Page(sample).marks())

    expected = [result.outcome for result in sample.results]
    assert classes == sorted("fail surprise" if name == "fail" else name for name in expected)


@pytest.mark.parametrize(
    ("title", "facts"),
    [
        ("bug: single, cuda, stock", ["Rank 1, the first", "trainer.py:2410", "Caused by TypeE"]),
        ("bug: single, cuda, stock", ["killed by SIGTERM", "loading café.json"]),
        ("bug: ddp, cpu, stock", ["Stalled in libgloo.so", "trl/ppo.py:12 in save"]),
        ("fail: single, cuda, stock", ["expected  0.25", "observed  0.75", "tolerance 1e-06"]),
        ("blocked: single, cuda, stock", ["blocked by sft-columns"]),
        ("not-run: ddp, cpu, stock", ["No space left on device"]),
        ("unresolvable: single, cuda, stock", ["needs transformers>=4.46"]),
    ],
)
def test_a_mark_leads_to_its_evidence(sample, title, facts):
    evidence = Page(sample).behind(title)

    assert [fact for fact in facts if fact not in evidence] == []


def test_shared_evidence_is_on_the_page_once(sample):
    assert Page(sample).text.count("trainer.py:2410") == 1


def test_past_the_limit_a_surprise_keeps_its_evidence_and_the_rest_their_reason(
    sample, monkeypatch
):
    monkeypatch.setattr(html, "MAX_EVIDENCE", 300)

    page = Page(sample)

    assert "observed  0.75" in page.behind("fail: single, cuda, stock")
    assert "too many dimensions" in page.behind("bug: single, cuda, stock")
    assert "trainer.py:2410" not in page.text
    assert "did not fit" in page.text


def test_the_page_is_self_contained(sample):
    page = Page(sample)

    anchors = {f"#{attrs['id']}" for _, attrs in page.elements if "id" in attrs}
    links = {attrs["href"] for _, attrs in page.elements if "href" in attrs}
    assert links - anchors == {"#closed", "data:,", "https://example.org/issues/1"}
    assert not any(word in page.source for word in ["<script", "src=", "url(", "@import"])


def test_hostile_text_stays_text(hostile):
    page = Page(hostile)

    assert "[/x]<script>a|b`c\\x1b" in page.text
    assert "<script" not in page.source
    assert page.source.replace("\n", "").isprintable()
    assert not any("javascript" in attrs.get("href", "") for _, attrs in page.elements)


@pytest.mark.parametrize(("stacks", "cases"), [(0, 0), (20, 2)])
def test_other_shapes(matrix, stacks, cases):
    assert len(Page(matrix(stacks, cases)).marks()) == stacks * cases * 4
