"""The published results say what the project claims of them."""

import re

import msgspec
import pytest

from trl_compat import fixes, paths
from trl_compat.model.modes import never_tried
from trl_compat.results import file
from trl_compat.results.published import published
from trl_compat.results.verdict import declared, judge, known_failures
from trl_compat.results.verification import verify
from trl_compat.runner.case_set import CaseSet


@pytest.fixture(scope="module")
def as_shipped():
    return published()


@pytest.fixture(scope="module")
def results(as_shipped):
    """The published results under today's declarations."""
    return msgspec.structs.replace(as_shipped, cases=CaseSet().describe())


def test_they_hold_no_surprise_under_todays_declarations(results):
    verdict = judge(results, known_failures(results))

    assert (verdict.surprises, verdict.untold, verdict.exit_code) == ([], [], 0)


def test_each_bug_is_confirmed_and_each_fix_verified(results):
    found = verify(results)

    bugs = {id for id, case in results.cases.items() if case.strikes}
    assert {id for id in found if found[id].confirmed} == bugs
    assert {id for id in found if found[id].verified} == set(fixes.bundled())


def test_a_bug_blocks_other_cases_only_where_it_is_declared(results):
    cases = results.cases

    def may_strike(bug, result):
        # In a mode of which a declaration says nothing, its range alone decides.
        untried = never_tried(result.mode, bug.strikes_in, bug.clear_in)
        mode = bug.strikes_in[0] if untried else result.mode
        return declared(bug, results.stacks[result.stack], mode)

    outside = {
        (result.blocked_by, results.stacks[result.stack].plan.label)
        for result in results.results
        if result.blocked_by and not may_strike(cases[result.blocked_by], result)
    }

    assert outside == set()


def test_each_trainer_that_a_bug_claims_was_seen_struck_and_got_past_it_with_the_fix(results):
    rows, cases = results.results, results.cases
    with_fixes = {r.key[:-1]: r for r in rows if r.variant == "fixed"}

    seen = {
        (result.blocked_by, cases[result.case].trainer)
        for result in rows
        if result.blocked_by
        and (fixed := with_fixes.get(result.key[:-1]))
        and fixed.outcome in ("pass", "blocked")
        and (fixed.blocked_by != result.blocked_by or not cases[result.blocked_by].has_fix)
    }

    claimed = {(id, trainer) for id, case in cases.items() for trainer in case.also}
    assert sorted(claimed - seen) == []


def test_grpo_takes_all_its_steps_with_the_fixes_wherever_it_was_measured(results):
    found = [r for r in results.results if (r.case, r.variant) == ("grpo-max-steps", "fixed")]

    assert {result.outcome for result in found} - {"unsupported"} == {"pass"}


def test_none_is_unexplained(results):
    assert [result.key for result in results.results if result.outcome == "fail"] == []


def test_the_manual_lists_what_the_fixes_leave_broken():
    left = {
        result.blocked_by or result.case
        for profile in ("window", "timeline")
        for result in file.read(paths.shipped(f"reports/published/{profile}.json.gz")).results
        if result.variant == "fixed" and result.outcome in ("bug", "blocked")
    }

    listed = paths.shipped("docs/measurements.md").read_text().partition("leave broken")[2]
    listed = listed.partition("\n#")[0]

    assert set(re.findall(r"^\| `([a-z-]+)`", listed, re.MULTILINE)) == left


def test_they_take_five_megabytes_at_most():
    assert sum(one.stat().st_size for one in paths.shipped("reports/published").iterdir()) <= 5e6


def test_a_bug_with_no_fix_says_why():
    bugs = [case for case in CaseSet().describe().values() if case.strikes]

    assert [case.summary for case in bugs if case.has_fix == bool(case.no_fix)] == []


def test_the_catalogue_of_bugs_is_up_to_date(cli):
    assert cli("show", "--format", "bugs").stdout == paths.shipped("docs/bugs.md").read_text()


def test_they_name_no_folder_of_the_machine_that_made_them(as_shipped):
    text = msgspec.json.encode(as_shipped).decode()

    assert not re.findall(r"/(?<![\w>.]/)(?:home|root|tmp|work|Users)/\S*", text)
