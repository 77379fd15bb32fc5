"""The hindsight benchmark's sample and counting, on made-up results."""

import msgspec
import pytest

from benchmarks.hindsight import bugs, run
from benchmarks.hindsight.counting import share, tally
from trl_compat.errors import BadInputError
from trl_compat.gate.trials import Place
from trl_compat.model.evidence import Raised, RankEvidence, Stalled, Violation
from trl_compat.results.record import Evidence, Result, Results
from trl_compat.runner.case_set import CaseSet

FIELDS = {
    "id": "ours",
    "pull_request": 1,
    "summary": "It crashes.",
    "trainers": ("sft",),
    "mode": "single",
    "before": "0.23.0",
    "after": "0.23.1",
    "beside": "transformers 4.57",
    "silent": False,
    "needs": (),
    "repro": "",
    "cases": ("*",),
    "reason": "KeyError: 'colour'",
}
ITS_ERROR = "KeyError: 'colour'"


def bug(**changes):
    return bugs.Bug(**FIELDS | changes)


def result(outcome, reason="", case="sft-a", stack="s", **more):
    return Result(stack, case, "single", "cpu", "stock", outcome, reason=reason, **more)


@pytest.mark.parametrize(
    ("before", "reason", "after", "state"),
    [
        ("fail", ITS_ERROR, "pass", "caught"),
        ("blocked", ITS_ERROR, "pass", "caught"),
        ("fail", "another fix of the same release", "pass", "missed"),
        ("fail", ITS_ERROR, "fail", "missed"),
        ("fail", ITS_ERROR, "blocked", "missed"),
        ("fail", ITS_ERROR, "unsupported", "missed"),
        ("unsupported", ITS_ERROR, "pass", "missed"),
        ("pass", "", "pass", "missed"),
        ("flaky", ITS_ERROR, "pass", "unfinished"),
        ("unresolvable", ITS_ERROR, "pass", "unfinished"),
        ("fail", ITS_ERROR, "not-run", "unfinished"),
    ],
)
def test_a_catch_fails_before_for_the_reason_and_passes_after(before, reason, after, state):
    found = tally(bug(), [result(before, reason)], [result(after)], {})
    assert (found.state, found.caught) == (state, state == "caught")


def test_the_flip_and_the_reason_belong_to_one_contract():
    before = [result("fail", ITS_ERROR), result("fail", "other", case="sft-b")]
    after = [result("fail"), result("pass", case="sft-b")]
    assert tally(bug(), before, after, {}).state == "missed"


@pytest.mark.parametrize(
    ("cases", "reason", "state"),
    [
        ((), "", "unlabelled"),
        (("sft-a",), "the loss", "caught"),
        (("sft-b",), "the loss", "missed"),
        (("sft-a",), "the mask", "missed"),
    ],
)
def test_a_silent_bug_counts_only_once_its_flip_is_labelled(cases, reason, state):
    silent = bug(silent=True, cases=cases, reason=reason)
    assert tally(silent, [result("fail", "the loss is off")], [result("pass")], {}).state == state


@pytest.mark.parametrize(
    ("rank", "caught"),
    [
        (RankEvidence(1, chain=(Raised("OSError", ""), Raised("ValueError", "colour"))), True),
        (RankEvidence(1, stalled=(Stalled(("a.py:1 in colour",)),)), True),
        (RankEvidence(1, violations=(Violation("colour", "1", "2"),)), True),
        (RankEvidence(1, log="Warning: colour"), False),
    ],
)
def test_the_reason_is_sought_in_each_ranks_failure_but_not_in_its_log(rank, caught):
    evidence = {"e": Evidence(0, (RankEvidence(0), rank))}
    before = [result("fail", "hung", evidence="e")]
    assert tally(bug(reason="colour"), before, [result("pass")], evidence).caught is caught


class ScriptedTrials:
    """`sft-a` fails on trl 0.23.0 alone, and `sft-b` passes everywhere."""

    def __init__(self):
        self.asked = []

    def run(self, plans, places):
        [plan] = plans
        trl = plan.exact["trl"]
        self.asked.append((trl, sorted(place.case for place in places)))
        failing = {place for place in places if (trl, place.case) == ("0.23.0", "sft-a")}
        found = [
            result(*(("fail", ITS_ERROR) if p in failing else ("pass", "")), p.case, plan.id)
            for p in places
        ]
        return Results([], {}, {}, found, {})


def test_bugs_share_a_stack_and_only_failures_run_after_the_fix():
    a, b = (Place(case, "single", "stock") for case in ("sft-a", "sft-b"))
    wanted = {
        bug(): [a, b],
        bug(id="other-contracts"): [b],
        bug(id="later", before="0.23.1", after="0.24.0"): [a, b],
        bug(id="no-contracts", before="0.25.0"): [],
    }
    trials = ScriptedTrials()
    tallies, _ = run.on_both_sides(wanted, trials)
    assert trials.asked == [
        ("0.23.0", ["sft-a", "sft-b"]),
        ("0.23.1", ["sft-a", "sft-b"]),
        ("0.23.1", ["sft-a"]),
    ]
    assert [one.caught for one in tallies.values()] == [True, False, False, False]
    assert share(list(tallies.values())) == "1 of 4, 25%"


def test_only_general_contracts_of_the_bugs_trainer_are_run():
    case_set = CaseSet()
    places = run.places_for(bug(trainers=("dpo", "not-covered")), case_set)
    chosen = [case_set.cases[place.case] for place in places]
    assert "dpo-trains" in [case.id for case in chosen]
    assert {case.trainer for case in chosen} <= {"dpo", ""}
    assert not {case.file for case in chosen} & {repro.file for repro in case_set.known}


def test_the_halves_are_those_that_the_hashes_draw():
    listed = msgspec.toml.decode((bugs.FOLDER / "candidates.toml").read_bytes())
    found = {half: {b.pull_request for b in some} for half, some in bugs.load().items()}
    agrees = found == bugs.draw(listed["meet_the_rule"])  # A failure does not print the halves.
    assert agrees
    assert list(map(len, found.values())) == [20, 20, 20]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"reason": ".*"}, "matches any failure"),
        ({"reason": "colour|"}, "matches any failure"),
        ({"reason": "("}, "no regular expression"),
        ({"cases": ()}, "needs both"),
        ({"beside": "nothing"}, "is not one of"),
    ],
)
def test_a_bad_record_is_refused_with_its_file(tmp_path, changes, problem):
    file = tmp_path / "half.toml"
    lines = (f"{k} = {msgspec.json.encode(v).decode()}" for k, v in (FIELDS | changes).items())
    file.write_text("\n".join(["[[bug]]", *lines]))
    with pytest.raises(BadInputError, match=rf"half\.toml.*{problem}"):
        bugs.read(file)


def test_bugs_are_chosen_by_id():
    first = bugs.load(["open"])["open"][0]
    assert bugs.load(ids=[first.id]) == {"open": [first]}
    with pytest.raises(BadInputError, match="No bug in set-aside is called"):
        bugs.load(["set-aside"], [first.id])
