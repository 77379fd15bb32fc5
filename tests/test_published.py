"""The published results say what the project claims of them."""

import re

from trl_compat import fixes, paths
from trl_compat.results.published import published
from trl_compat.results.verdict import judge, known_failures
from trl_compat.runner.corpus import Corpus


def test_they_hold_no_surprise_under_todays_declarations():
    results = published()
    results.cases = Corpus().describe()

    verdict = judge(results, known_failures(results))

    assert (verdict.surprises, verdict.untold, verdict.exit_code) == ([], [], 0)


def test_each_fix_is_seen_to_cure_its_bug():
    outcomes = {result.key: result.outcome for result in published().results}

    cured = {
        key[1]
        for key, outcome in outcomes.items()
        if outcome == "bug" and outcomes.get((*key[:-1], "fixed")) == "pass"
    }

    assert cured == set(fixes.bundled())


def test_they_name_no_folder_of_the_machine_that_made_them():
    for file in paths.shipped("reports/published").glob("*.json"):
        assert not re.findall(r"(?<![\w>.])/(?:home|root|tmp|work|Users)/\S*", file.read_text())
