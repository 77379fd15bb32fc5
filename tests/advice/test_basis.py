"""An answer of "works" rests on a measured stack that is near."""

from collections import Counter, defaultdict
from datetime import date, timedelta

import pytest

from trl_compat.advice.basis import Nearness, bases
from trl_compat.advice.check import check
from trl_compat.advice.given_versions import of_pins
from trl_compat.report import check as report
from trl_compat.results.record import CaseInfo
from trl_compat.settings.pyproject import Settings

LIBRARIES = ("trl", "transformers", "accelerate", "peft", "datasets", "torch")
NEW = "trl==0.16.1 transformers==4.50.3"


@pytest.mark.parametrize(
    ("pins", "differs"),
    [
        ("trl==0.12.1 transformers==4.46.3", "trl 0.12.1 against"),
        ("trl==0.16.1 transformers==4.44.2", "transformers 4.44.2 against 4.50.3"),
        (f"{NEW} peft==0.10.0", "peft 0.10.0 against 0.15.1"),
        (f"{NEW} torch==2.1.2", "torch 2.1.2 against 2.5.1"),
        ("trl==0.14.0 transformers==4.50.3", "not of the same time"),
    ],
)
def test_between_measured_stacks_and_near_none_it_cannot_tell(world, pins, differs):
    answer = world.check(pins)

    assert answer.exit_code == 3
    assert differs in answer.doubts[0]
    assert "The nearest is trl==" in answer.doubts[0]


def test_near_a_measured_stack_it_names_that_stack_and_what_it_did_not_test(world):
    answer = world.check("trl==0.15.2 transformers==4.49.0 torch==2.4.1")

    said = "\n".join(report.lines(answer, {}))

    assert answer.exit_code == 0
    assert "dpo: trl 0.16.1, transformers 4.50.3" in said
    assert "nor what your installer picks for accelerate, peft, datasets, wandb" in said


def test_the_basis_is_one_on_which_that_trainer_trained_in_those_modes(world):
    pins = "trl==0.16.0 transformers==4.50.0"
    world.cases["sft-trains"] = CaseInfo("contract", "", "sft")
    world.set("new", "sft-trains", "pass", modes=["single"])

    assert world.check(pins, trainers=("dpo",)).exit_code == 0
    assert world.check(pins, trainers=("sft",), mode="single").exit_code == 0
    assert world.check(pins).doubts == ["no stack was measured on which sft trained"]


@pytest.mark.parametrize(
    ("name", "version", "measured", "near"),
    [
        ("transformers", "5.0.0", "4.57.6", False),
        ("transformers", "4.57.6", "5.0.0", False),
        ("numpy", "2.0.0", "1.26.4", False),
        ("numpy", "1.26.4", "2.0.0", True),
        ("accelerate", "1.0.0", "0.34.2", True),
        ("torch", "2.3.1+cu121", "2.5.1", True),
    ],
)
def test_major_releases(world, name, version, measured, near):
    assert Nearness(world.catalogue).near(name, version, measured) == near


def test_a_torch_below_the_floor_that_transformers_keeps_in_an_extra_is_a_doubt(shipped):
    given = of_pins(["trl==1.4.0", "transformers==5.8.0", "torch==2.3.1"])

    doubts = check(given, shipped, Settings(), date(2026, 6, 1)).doubts

    assert "transformers 5.8.0 declares that Trainer needs torch>=2.4, and torch is 2.3.1" in doubts


def test_the_newest_releases_of_any_month_have_a_basis(shipped):
    def newest(name, day):
        releases = shipped.catalogue.releases(name)
        return [r.version for r in releases if r.uploaded < str(day) and not r.yanked][-1]

    for month in range(35):
        day = date(2024, 1, 20) + timedelta(days=30 * month)
        versions = {name: newest(name, day) for name in (*LIBRARIES, "numpy", "pyarrow", "wandb")}

        found = bases(versions, ["sft", "dpo"], ["single", "ddp"], shipped)

        assert all(basis.holds for basis in found), (versions, found)


def test_with_each_published_stack_left_out_and_no_bug_known(shipped):
    """The figures of docs/measurements.md, which `-s` prints."""
    trains = defaultdict(dict)
    for run in shipped.runs_on(shipped.measured):
        lock = shipped.measured[run.stack]
        ran = run.outcome in ("pass", "blocked", "fail") and run.variant == "stock"
        if ran and run.case.endswith("-trains") and run.mode == "single":
            key = tuple((n, lock[n]) for n in (*LIBRARIES, "numpy", "pyarrow") if n in lock)
            trains[key][run.case] = run.outcome == "pass"
    nearness, locks, counts = Nearness(shipped.catalogue), {k: dict(k) for k in trains}, Counter()
    by_trl = defaultdict(list)
    for key, lock in locks.items():
        by_trl[lock["trl"]].append(key)

    for key, own in locks.items():
        others = (k for trl in by_trl if nearness.near("trl", own["trl"], trl) for k in by_trl[trl])
        near = [
            other for other in others if other != key and not nearness.too_far(own, locks[other])
        ]
        # A pair that is apart in date has a basis only where those two minors ran, so leaving it
        # out mostly leaves it none. Against a lock of other minors, the dates alone decide.
        apart = not nearness.pair_is_near(own, {"trl": "0.0.0", "transformers": "0.0.0"})
        for case, works in trains[key].items():
            counts[apart, works, any(trains[other].get(case) for other in near)] += 1

    for (apart, works, basis), count in sorted(counts.items()):
        print(f"{apart=} {works=} {basis=}: {count}")
    broken = [counts[False, False, basis] + counts[True, False, basis] for basis in (False, True)]
    working_and_close = [counts[False, True, basis] for basis in (False, True)]
    assert broken[True] < 0.4 * sum(broken)
    assert working_and_close[False] < 0.1 * sum(working_and_close)
