from datetime import date

import msgspec
import pytest

from trl_compat.advice.check import check
from trl_compat.advice.cures import CureSearch
from trl_compat.advice.given_versions import GivenVersions, of_pins
from trl_compat.advice.knowledge import Knowledge
from trl_compat.kit.needs import Option, Package, Versions
from trl_compat.model import modes, trainers
from trl_compat.model.trainers import TRAINERS
from trl_compat.report import check as report
from trl_compat.results.published import published
from trl_compat.results.recommend import ranked, recommended
from trl_compat.results.record import CaseInfo, Result, StackInfo
from trl_compat.results.verification import verify
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import Waiver

MID = "trl==0.9.6 transformers==4.42.3"
NEAR = "trl==0.9.6 transformers==4.41.2"
STRIKES, UNKNOWN = ("strikes", "inferred", 1), ("unknown", "unknown", 3)


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        (MID, ("strikes", "measured", 1)),
        (f"{MID} torch==2.3.1+cu121 numpy==1.0", ("strikes", "measured", 1)),
        (f"{MID} torch==2.4.0", STRIKES),
        (NEAR, STRIKES),
        ("trl==0.8.6 transformers==4.39.3", ("clear", "measured", 0)),
        ("trl==0.9.6 transformers==4.43", ("clear", "inferred", 0)),
        ("trl==0.9.6", UNKNOWN),
        ("trl==0.9.6 transformers>=4.40,<4.43", STRIKES),
        ("trl==0.9.6 transformers>=4.40,<4.44", UNKNOWN),
        ("trl==0.9.6 transformers>=4.43,<4.45", ("clear", "inferred", 3)),
        ("trl==0.9.6 transformers>=99", UNKNOWN),
        ("trl==0.9.6 transformers==4.51.0", UNKNOWN),
        ("trl==0.9.6 transformers==4.38.0", UNKNOWN),
        ("trl==0.9.6 transformers==4.42.0.dev0", STRIKES),
        ("trl==0.9.6 transformers==4.43.0.dev0", UNKNOWN),
        ("trl==0.9.6 transformers==4.44.0rc1", ("clear", "inferred", 3)),
        ("trl==0.9.6 transformers==4.42.99", UNKNOWN),
        ("trl==99 transformers==4.42.3", UNKNOWN),
        ("trl @ git+https://example.org/trl , transformers==4.42.3", UNKNOWN),
        ("trl==0.9.6 transformers==4.44.2 torch==2.6.0", ("clear", "inferred", 3)),
        ("transformers==4.44.2", ("clear", "inferred", 3)),
        (f"{MID} torch==2.6.0", STRIKES),
    ],
)
def test_labels(world, pins, expected):
    assert world.says(pins) == expected


def test_an_editable_install_with_a_measured_version_is_unknown(world):
    versions = world.stacks["old"].packages
    assert world.says(GivenVersions(versions, complete=True)) == ("clear", "measured", 0)
    assert world.says(GivenVersions(versions, frozenset({"trl"}), complete=True))[1:] == (
        "inferred",
        3,
    )


def test_a_stack_that_ran_other_cases_is_not_measured_for_this_one(world):
    world.stack("boundary", trl="0.9.6", transformers="4.41.2")
    assert world.says(NEAR) == STRIKES
    world.set("boundary", "pickle", "blocked")
    assert world.says(NEAR) == STRIKES


def test_a_pass_in_one_mode_does_not_clear_the_other(world):
    world.bug("ranks", "trl>=0.9,<0.10", strikes_in=("ddp",))
    world.stack("half", trl="0.9.4", transformers="4.44.2")
    world.set("half", "ranks", "pass", modes=["single"])
    assert world.says("trl==0.9.4 transformers==4.44.2", "ranks") == STRIKES
    assert world.says("trl==0.9.4 transformers==4.44.2", "ranks", mode="single")[2] == 0


def test_an_unpinned_package_matters_only_where_the_range_turns_on_it(world):
    world.bug("lora", "transformers<4.40 peft<0.11")
    assert world.says("trl==0.8.6 transformers==4.39.3", "lora") == UNKNOWN
    assert world.says("trl==0.9.6 transformers==4.44.2", "lora") == ("clear", "inferred", 0)
    without_peft = GivenVersions({"trl": "0.8.6", "transformers": "4.39.3"}, complete=True)
    assert world.says(without_peft, "lora") == ("clear", "inferred", 0)


def test_nothing_is_inferred_from_a_range_that_was_never_seen_or_is_contradicted(world):
    world.bug("new", "trl>=0.16", run=False)
    assert world.says("trl==0.9.6 transformers==4.44.2", "new") == UNKNOWN
    world.set("new", "pickle", "bug")
    assert world.says(NEAR) == UNKNOWN
    assert world.says("trl==0.16.1 transformers==4.50.3") == ("strikes", "measured", 1)


def test_todays_declaration_outranks_the_published_one(world):
    wider = msgspec.structs.replace(world.cases["pickle"], strikes="transformers>=4.40,<4.45")
    given = of_pins(["trl==0.9.6", "transformers==4.44.2"])
    assert check(given, world.knowledge(), Settings(), world.day).exit_code == 0
    assert check(given, world.knowledge(pickle=wider), Settings(), world.day).exit_code == 1


def test_runs_that_disagree_are_unknown(world):
    world.stack("same", **world.stacks["mid"].packages)
    world.set("same", "pickle", "pass")
    assert world.says(MID) == UNKNOWN


def test_trainers_narrow_it(world):
    world.bug("shared", "trl>=0.9,<0.10", trainer="kto", also=("orpo",))
    world.bug("everywhere", "trl>=0.16")
    assert world.says(MID, trainers=("sft",)) == (None, None, 0)
    assert world.says(MID, "shared", trainers=("orpo",))[0] == "strikes"
    assert world.says("trl==0.16.1 transformers==4.50.3", trainers=("sft",))[2] == 1


def test_a_bug_in_what_the_stack_lacks_does_not_strike(world):
    world.bug("no-trainer", "trl>=0.8", trainer="grpo")
    world.bug("no-feature", "trl>=0.8", needs=[Versions("trl>=0.10", "")])
    world.bug("no-package", "trl>=0.8", needs=[Package("wandb")])
    world.bug("no-option", "trl>=0.8", trainer="dpo", needs=[Option("beta")])
    world.set("mid", "no-option", "unsupported", reason="the dpo trainer has no option beta")
    given = GivenVersions({"trl": "0.9.6", "transformers": "4.44.2"}, complete=True)
    assert [finding.bug.id for finding in world.check(given).findings] == ["pickle"]
    assert world.says("trl==0.9.6 transformers==4.44.2", "no-package") == STRIKES


def test_a_chosen_trainer_that_is_missing_is_never_clear(world):
    answer = world.check("trl==0.8.6 transformers==4.39.3", trainers=("grpo",))
    assert answer.exit_code == 1
    assert "trl 0.8.6 has no grpo trainer" in report.verdict(answer)


def test_fixes(world):
    assert world.says(MID, with_fixes=True) == ("fixed", "measured", 0)
    assert world.says(NEAR, with_fixes=True) == ("fixed", "inferred", 0)
    world.bug("pickle", "transformers>=4.40,<4.43", numerics=True)
    assert world.says(NEAR, with_fixes=True) == STRIKES
    assert world.says(NEAR, with_fixes=True, numerics=True)[0] == "fixed"
    world.bug("pickle", "transformers>=4.40,<4.43", fix_when="transformers>=4.42,<4.43")
    assert world.says(NEAR, with_fixes=True) == STRIKES


def test_a_fix_that_was_seen_to_fail_is_not_counted(world):
    world.set("mid", "pickle", "bug", "bug")
    assert world.says(MID, with_fixes=True) == ("strikes", "measured", 1)
    assert world.says(NEAR, with_fixes=True) == UNKNOWN


def test_waivers(world):
    assert world.says(MID, waivers=(Waiver("pick*", "why"),)) == ("waived", "measured", 0)
    assert world.says(MID, waivers=(Waiver("pickle", "why", mode="ddp"),))[2] == 1
    expired = world.check(MID, waivers=(Waiver("pickle", "why", date(2026, 5, 31)),))
    assert expired.exit_code == 1
    assert "  pickle, on 2026-05-31" in report.notes(expired)


def test_failures_on_these_versions_are_told_and_a_trainer_that_cannot_train_fails(world):
    old = "trl==0.8.6 transformers==4.39.3"
    world.cases["dpo-seed"] = CaseInfo("contract", "", "dpo")
    world.set("old", "dpo-seed", "fail", modes=["ddp"], reason="\x1b[2Jdiffers")
    answer = world.check(old)
    assert (answer.exit_code, list(report.notes(answer))[-1]) == (0, "  dpo-seed (ddp): differs")
    assert not world.check("trl==0.8.5 transformers==4.39.3").failures
    world.set("old", "dpo-trains", "fail")
    assert world.check(old).exit_code == 1
    assert world.check(old, trainers=("sft",)).exit_code == 0


def test_pins_that_were_seen_not_to_resolve_are_not_clear(world):
    world.stack("none", trl="0.16.1", transformers="4.44.2")
    plan = world.stacks["none"].plan
    world.stacks["none"] = StackInfo(msgspec.structs.replace(plan, pins=plan.pins[1:]))
    world.set("none", "dpo-trains", "unresolvable", reason="trl needs more")
    answer = world.check("trl==0.16.1 transformers==4.44.2")
    assert answer.exit_code == 3
    assert "did not resolve: trl needs more" in answer.doubts[0]


def test_the_pins_that_avoid_a_bug_are_the_nearest_that_are_not_yanked_and_keep_the_trainer(world):
    world.bug("yank", "transformers>=4.40,<4.46")
    world.bug("online", "trl>=0.10,<0.17", trainer="online-dpo")
    knowledge, given = world.knowledge(), of_pins(["trl==0.11.4", "transformers==4.42.3"])
    search = CureSearch(given, knowledge, Settings())
    pins = [cure.pins for cure in search.avoiding(knowledge.bugs["yank"])]
    assert pins == [["transformers==4.46.1"], ["transformers==4.39.3"]]
    assert search.avoiding(knowledge.bugs["online"]) == []


def test_the_recommended_stack(world):
    assert ranked(world.results(), "dpo") == ["new", "old", "mid"]
    world.stack("yanked", trl="0.17.0", transformers="4.46.0")
    world.stack("barely-run", trl="0.18.0", transformers="4.41.2")
    world.set("new", "dpo-trains", "fail")
    assert recommended(world.results(), "dpo") == "old"
    assert recommended(world.results(), "grpo") is None


def test_the_shortcuts_to_the_published_results_change_no_answer(world, shipped):
    whole, quick = published(), shipped.results
    assert sorted(quick.results, key=lambda result: result.key) == whole.results
    thinned = Knowledge(quick, whole.cases, {}, world.catalogue).verification
    for id, one in verify(whole).items():
        assert (thinned[id].confirmed, thinned[id].verified) == (one.confirmed, one.verified), id


def test_the_releases_of_each_trainer_agree_with_the_published_results(shipped):
    results = shipped.results
    seen = set()
    for result in results.results:
        name = result.case.removesuffix("-imports")
        if name in trainers.NAMES and result.outcome not in ("not-run", "unresolvable"):
            has = TRAINERS[name].releases.hold(results.stacks[result.stack].packages)
            assert has == (result.reason != f"this trl has no {name} trainer"), result
            seen.add(name)
    assert seen >= set(trainers.COMMON)


def test_a_waiver_does_not_clear_a_trainer_that_its_bug_keeps_from_training(world):
    for mode in ("single", "ddp"):
        result = Result("mid", "dpo-trains", mode, "cpu", "stock", "blocked", blocked_by="pickle")
        world.outcomes[result.key] = result
    waivers = (Waiver("pickle", "why"),)

    answer = world.check(MID, waivers=waivers)

    assert answer.exit_code == 1
    assert "dpo-trains is blocked by pickle" in report.verdict(answer)
    assert not world.check(MID).unusable
    assert world.check(MID, waivers=waivers, with_fixes=True).exit_code == 0
    assert world.check(MID, waivers=waivers, trainers=("sft",)).exit_code == 0


def test_a_pass_with_the_fix_in_one_mode_does_not_verify_it_in_the_other(world):
    world.bug("ranks", "trl>=0.9,<0.10", strikes_in=("ddp",))
    world.set("mid", "ranks", "bug", "bug", modes=["ddp"])
    world.stack("half", trl="0.9.4", transformers="4.44.2")
    world.set("half", "ranks", "pass", modes=["single"])

    assert world.says("trl==0.9.4 transformers==4.44.2", "ranks", with_fixes=True) == UNKNOWN


@pytest.mark.parametrize("pins", [MID, NEAR, "trl==0.8.6 transformers==4.39.3"])
def test_a_new_mode_is_never_tried_whether_or_not_the_bug_strikes_in_others(
    world, monkeypatch, pins
):
    monkeypatch.setitem(modes.MODES, "sharded", modes.ModeInfo("sharding", distributed=True))
    assert world.says(pins, mode="sharded") == UNKNOWN
    assert "never tried in sharded mode" in "\n".join(
        report.notes(world.check(pins, mode="sharded"))
    )
    assert world.says(pins) != UNKNOWN
