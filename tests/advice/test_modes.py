"""`check` for DeepSpeed and FSDP."""

import pytest

from trl_compat.report import check as report

INSIDE, OUTSIDE = "trl==0.9.6 transformers==4.42.3", "trl==0.16.1 transformers==4.50.3"
#: Inside the bug's range too, and never measured.
NEAR = "trl==0.9.6 transformers==4.42.4"


@pytest.fixture
def world(world):
    for stack in ("mid", "new"):
        world.set(stack, "dpo-trains", "pass", modes=["zero3"])
    return world


def test_a_bug_that_was_never_tried_in_a_mode_is_unknown_only_inside_its_range(world):
    assert world.says(INSIDE, mode="zero3") == ("unknown", "unknown", 3)
    assert world.says(OUTSIDE, mode="zero3") == ("clear", "inferred", 0)
    assert world.says(OUTSIDE, mode="fsdp") == ("unknown", "unknown", 3)


def test_what_its_repro_showed_in_a_mode_holds_across_its_range(world):
    world.set("mid", "pickle", "bug", "pass", modes=["zero3"])

    assert world.says(INSIDE, mode="zero3") == ("strikes", "measured", 1)
    assert world.says(NEAR, mode="zero3") == ("strikes", "inferred", 1)
    assert world.says(NEAR, mode="zero3", with_fixes=True) == ("fixed", "inferred", 0)


def test_a_bug_counts_in_a_mode_where_only_a_run_with_the_fixes_got_as_far_as_it(world):
    world.set("mid", "pickle", "blocked", "bug", modes=["zero3"])

    assert world.says(NEAR, mode="zero3") == ("strikes", "inferred", 1)
    assert world.check(NEAR, mode="zero3", with_fixes=True).exit_code != 0


def test_a_bug_that_spares_a_mode_is_still_reported_for_the_others(world):
    world.set("mid", "pickle", "pass", modes=["zero3"])

    assert world.check(NEAR, mode="zero3").exit_code == 0
    assert world.says(NEAR, modes=("ddp", "zero3")) == ("strikes", "inferred", 1)


def test_a_fix_that_stands_down_in_a_mode_is_not_offered_there(world):
    world.bug("pickle", "transformers>=4.40,<4.43", trainer="dpo", stands_down_in=("zero3",))
    world.set("mid", "pickle", "bug", "bug", modes=["zero3"])

    answer = world.check(NEAR, mode="zero3", with_fixes=True)

    assert answer.exit_code == 1
    assert "Its fix turns itself off under ZeRO-3." in "\n".join(report.lines(answer, {}))
    assert world.says(NEAR, with_fixes=True) == ("fixed", "inferred", 0)


def test_a_rare_trainer_that_never_ran_is_unknown_only_to_those_who_name_it(world):
    assert world.check(OUTSIDE).exit_code == 0
    assert world.check(OUTSIDE, trainers=("gkd",)).exit_code == 3
