from xml.etree.ElementTree import fromstring

from trl_compat.report import junit
from trl_compat.results.verdict import judge, known_failures


def parsed(results, known=()):
    return fromstring(junit.render(results, judge(results, known)))


def test_surprises_fail_and_what_was_not_measured_is_skipped(sample):
    root = parsed(sample)

    (failed,) = root.findall(".//testcase[failure]")
    assert failed.get("name") == "dpo-resume (single, cuda, stock)"
    assert "the weights differ" in failed.find("failure").text
    skipped = sorted(item.get("message").partition(":")[0] for item in root.iter("skipped"))
    assert skipped == ["flaky", "not-run", "unresolvable", "unsupported"]


def test_the_totals_match_the_elements(sample):
    root = parsed(sample)

    for node in [root, *root]:
        for total, tag in [("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")]:
            assert int(node.get(total)) == len(list(node.iter(tag)))


def test_an_expected_failure_is_no_failure(sample):
    assert parsed(sample, known_failures(sample)).find(".//failure") is None


def test_hostile_text_is_still_xml(hostile):
    assert "<script>a|b`c\\x1b]0;t\\x07\\x00" in parsed(hostile).find(".//failure").text


def test_no_results(matrix):
    assert parsed(matrix(0, 0)).get("tests") == "0"
