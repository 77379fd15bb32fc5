"""What the benchmark of false alarms counts, on made-up results."""

from benchmarks import quiet
from trl_compat.results.record import Result


def test_there_are_ten_upgrades_of_one_package_each():
    upgrades = list(quiet.upgrades())
    assert len(upgrades) == 10
    for old, new, step in upgrades:
        assert set(new.split()) - set(old.split()) == {step}


def test_changed_numbers_are_an_alarm_though_the_gate_passes():
    changes = ["regressed", "numbers-changed", "cured", "still-broken", "could-not-tell"]
    findings = [{"change": change, "fails": change == "regressed"} for change in changes]
    assert quiet.alarms({"findings": findings}) == findings[:2]


def test_a_contract_is_unsteady_if_its_outcome_or_the_blamed_bug_differs():
    runs = [
        ("steady", "single", "fail", ""),
        ("steady", "single", "fail", ""),
        ("steady", "ddp", "pass", ""),
        ("wavers", "single", "pass", ""),
        ("wavers", "single", "fail", ""),
        ("blames", "single", "blocked", "one"),
        ("blames", "single", "blocked", "another"),
    ]
    results = [
        Result("s", case, mode, "cpu", "stock", outcome, blocked_by=bug)
        for case, mode, outcome, bug in runs
    ]
    assert [place.case for place in quiet.unsteady(results)] == ["wavers", "blames"]
