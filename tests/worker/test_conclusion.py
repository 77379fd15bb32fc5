import dataclasses
from pathlib import Path

import pytest

from trl_compat.kit import Hangs, Raises, Violates
from trl_compat.kit.cases import Case
from trl_compat.model.evidence import Attempt, Raised, RankEvidence, Stalled, Violation
from trl_compat.model.ranges import Ranges
from trl_compat.worker.conclusion import FixTrial, conclude
from trl_compat.worker.supervisor import readable, sum_up

PASSED = Attempt("passed")
TENSOR = Raises(ValueError, "Unable to create", cause="too many dimensions", at="pad")


def raised(kind="ValueError", message="Unable to create tensor", cause="too many dimensions"):
    frames = ("trl/trainer/sft_trainer.py:4 in train", "transformers/base.py:9 in pad")
    chain = (Raised(kind, message, frames), Raised("ValueError", cause))
    return Attempt("raised", f"{kind}: {message}", ranks=(RankEvidence(0, chain),))


def case(id="mine", signature=TENSOR, control=(("trigger", False),)):
    return Case(id, "", Path(), signature=signature, control=control and dict(control))


def outcome(own, attempt, control=PASSED, others=(), their_control=PASSED):
    found = conclude(
        own,
        attempt,
        control=lambda: control,
        known=[own, *dict(others)],
        attempt_of=dict(others).__getitem__,
        control_of=lambda _: their_control,
    )
    return " ".join(filter(None, [found.outcome, found.blocked_by]))


def test_its_own_signature_with_a_passing_control_is_the_bug():
    assert outcome(case(), raised()) == "bug"


@pytest.mark.parametrize(
    "attempt",
    [raised(kind="TypeError"), raised(message="Other"), raised(cause="expected sequence")],
)
def test_any_difference_from_the_signature_is_a_fail(attempt):
    assert outcome(case(), attempt) == "fail"


@pytest.mark.parametrize(
    ("at", "matches"),
    [
        ("pad", True),
        ("ad", False),
        ("trl/trainer/sft_trainer.py", True),
        ("trainer.py", False),
        (("train", "pad"), True),
        (("train", "evaluate"), False),
    ],
)
def test_a_frame_is_a_whole_function_or_file(at, matches):
    assert Raises(ValueError, "", at=at).matches(raised().first) is matches


@pytest.mark.parametrize("control", [raised(), raised(kind="OSError"), Attempt("crashed")])
def test_a_failing_control_never_gives_bug(control):
    assert outcome(case(), raised(), control) == "fail"


def test_blocked_needs_the_other_bug_to_be_there():
    other, own = case("other"), case(signature=Raises(KeyError, "prompt"))

    assert outcome(own, raised(), others={other: raised()}) == "blocked other"
    assert outcome(own, raised(), others={other: PASSED}) == "fail"


def test_a_bug_whose_own_repro_is_blocked_can_still_block():
    other, third, first = case("other"), case("third", Raises(OSError, "")), raised(kind="OSError")
    own = case(signature=Raises(KeyError, "prompt"))

    assert outcome(own, raised(), others={other: first, third: first}) == "blocked other"


def test_a_bug_that_shows_without_its_trigger_blocks_nothing():
    contract, others = case(signature=None), [(case("other"), raised())]

    assert outcome(contract, raised(), others=others) == "blocked other"
    assert outcome(contract, raised(), others=others, their_control=raised()) == "fail"


@pytest.mark.parametrize("mode", ["single", "ddp"])
def test_of_two_bugs_that_look_alike_the_one_of_the_mode_is_blamed(mode):
    known = [
        dataclasses.replace(case("single"), not_in={"ddp": "One process is enough."}),
        dataclasses.replace(case("ddp"), not_in={"single": "It takes two ranks."}),
    ]

    found = conclude(
        case(signature=None),
        raised(),
        control=lambda: PASSED,
        known=known,
        attempt_of=lambda _: raised(),
        mode=mode,
    )

    assert (found.outcome, found.blocked_by) == ("blocked", mode)


def test_a_control_can_be_blocked():
    other, first = case("other", Raises(OSError, "")), raised(kind="OSError")

    assert outcome(case(), raised(), first, {other: first}) == "blocked other"


@pytest.mark.parametrize(("library", "found"), [("libgomp", "bug"), ("libc", "fail"), ("", "bug")])
def test_a_hang_must_be_in_its_library(library, found):
    stuck = Stalled(("datasets/arrow_dataset.py:1 in _map_single",), library)
    attempt = Attempt("hung", ranks=(RankEvidence(0), RankEvidence(1, stalled=(stuck,))))

    assert outcome(case(signature=Hangs("_map_single", "libgomp")), attempt) == found


def test_a_spin_is_not_the_hang_that_it_looks_like():
    spinning = (RankEvidence(0, stalled=(Stalled(("a.py:1 in work",)),)),)

    assert outcome(case(signature=Hangs("work")), Attempt("exceeded", ranks=spinning)) == "fail"


def test_an_invariant_is_matched_by_its_name():
    broken = (RankEvidence(0, violations=(Violation("same update", "1", "2"),)),)
    attempt = Attempt("raised", ranks=broken)

    assert outcome(case(signature=Violates("same update")), attempt) == "bug"
    assert outcome(case(signature=Violates("same")), attempt) == "fail"


def test_the_first_cause_is_not_the_rank_that_lost_its_peer():
    lost = RankEvidence(0, (Raised("RuntimeError", "Connection closed by peer"),))
    cause = RankEvidence(1, (Raised("KeyError", "'prompt'"),))

    attempt = sum_up([{}, {}], (lost, cause), 1)

    assert (attempt.first_rank, attempt.summary) == (1, "KeyError: 'prompt'")
    assert attempt.ranks == (lost, cause)


def test_a_log_reads_as_the_terminal_left_it():
    assert readable(b"\x1b[31mred\x1b[0m\n 0%\r50%\r100%\n\n\xff") == "red\n100%\n\ufffd"


def violating(invariant="same rows"):
    broken = (RankEvidence(0, violations=(Violation(invariant, "1", "2"),)),)
    return Attempt("raised", ranks=broken)


def blamed(after_fixes, bugs="a", trl="0.9", variant="stock", without_fix="", unlike=""):
    """Before trl 1, each bug not in `unlike` breaks "same rows". `after_fixes` is by variant."""
    signature = Violates("same rows") | Violates("same weights")
    known = [case(id, Violates("same update") if id in unlike else signature) for id in bugs]
    known = [dataclasses.replace(bug, strikes=Ranges("trl<1")) for bug in known]
    found = conclude(
        case(signature=None),
        violating(),
        control=lambda: PASSED,
        known=known,
        attempt_of=lambda _: violating(),
        packages={"trl": trl},
        fixes=FixTrial(
            set(bugs) - set(without_fix),
            variant,
            lambda name, _: after_fixes.get(name, violating()),
        ),
    )
    return found.blocked_by or found.outcome


def test_a_bug_is_blamed_only_within_its_range():
    assert blamed({"only:a": PASSED}) == "a"
    assert blamed({"only:a": PASSED}, trl="1.0") == "fail"
    assert blamed({}, without_fix="a") == "a"
    assert blamed({}, without_fix="a", trl="1.0") == "fail"


def test_a_bug_is_blamed_only_if_its_fix_removes_the_failure():
    assert blamed({}) == "fail"
    assert blamed({"only:a": Attempt("exceeded")}) == "fail"
    assert blamed({"only:a": PASSED}, variant="fixed") == "fail"
    assert blamed({"only:default+a": PASSED}, variant="default") == "a"
    assert blamed({"only:b": PASSED}, bugs="ab") == "b"


def test_a_fix_that_lets_the_case_reach_its_next_failure_has_removed_the_first():
    assert blamed({"only:a": violating("same weights")}) == "a"


def test_of_bugs_that_fail_a_case_together_one_is_blamed_whose_fix_is_needed():
    assert blamed({"only:a+b+c": PASSED, "only:b+c": PASSED}, bugs="abc") == "b"


def test_a_bug_with_another_signature_may_share_in_the_failure_but_is_never_blamed():
    two = {"bugs": "ab", "unlike": "a"}

    assert blamed({"only:a+b": PASSED}, **two) == "b"
    assert blamed({"only:a+b": PASSED, "only:a": PASSED}, **two) == "fail"
    assert blamed({}, **two) == "fail"
