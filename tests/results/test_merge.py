from pathlib import Path

import msgspec
import pytest

from trl_compat.errors import BadInputError
from trl_compat.results import file
from trl_compat.results.merge import merge
from trl_compat.results.record import CaseInfo, Evidence


def merged(*parts):
    return merge([(Path(f"{name}.json"), part) for name, part in zip("abc", parts, strict=False)])


def conflict(*parts):
    with pytest.raises(BadInputError, match=r"a\.json.*b\.json") as caught:
        merged(*parts)
    return str(caught.value)


def test_a_merged_run_equals_an_unsharded_one():
    whole = file.read(Path(__file__).with_name("version-1.json"))
    shards = [
        msgspec.structs.replace(
            whole,
            runs=[msgspec.structs.replace(whole.runs[0], shard=(index, 3))],
            stacks={key: stack},
            results=[result for result in whole.results if result.stack == key],
        )
        for index, (key, stack) in enumerate(whole.stacks.items(), 1)
    ]

    joined = merged(*reversed(shards))

    assert joined.missing == []
    assert [run.shard for run in joined.results.runs] == [(1, 3), (2, 3), (3, 3)]
    assert msgspec.structs.replace(joined.results, runs=whole.runs) == whole


def test_missing_shards_are_named_for_each_profile(make):
    parts = [
        make.results(profile="window", shard=(1, 4)),
        make.results(profile="window", shard=(4, 4)),
        make.results(profile="quick", shard=(2, 2), selection="other"),
    ]

    assert merged(*parts).missing == [
        "shard 1/2 of quick",
        "shard 2/4 of window",
        "shard 3/4 of window",
    ]


def test_the_same_shard_twice_is_harmless(make):
    shard = make.results(make.result("bug"), shard=(1, 1))

    assert merged(shard, shard).results == shard


@pytest.mark.parametrize("order", [list, reversed])
def test_a_real_outcome_replaces_not_run(make, order):
    interrupted = make.results(
        make.result("not-run", evidence="stale"),
        stacks={"0.9.6": make.stack("0.9.6", resolved=False)},
        evidence={"stale": Evidence(0, ())},
    )
    finished = make.results(make.result("bug"))

    assert merged(*order([interrupted, finished])).results == finished


def test_different_outcomes_conflict(make):
    said = conflict(make.results(make.result("bug")), make.results(make.result("pass")))

    assert "'curable' (single, cpu, stock) on 'trl==0.9.6' is 'bug' in a.json, and 'pass'" in said


def test_different_locks_conflict(make):
    parts = (make.results(stacks={"s": make.stack("0.9.6", peft=v)}) for v in ("0.11", "0.12"))

    assert "peft is 0.11 in a.json, and 0.12 in b.json" in conflict(*parts)


def test_different_declarations_conflict(make):
    other = make.results()
    other.cases["incurable"] = CaseInfo("repro", "", strikes="trl<1")

    assert "strikes='trl<1' in b.json" in conflict(make.results(), other)


@pytest.mark.parametrize(
    ("run", "message"),
    [({"shard": (2, 3)}, "same N"), ({"shard": (2, 2), "selection": "x"}, "different selections")],
)
def test_shards_of_different_splits_conflict(make, run, message):
    assert message in conflict(make.results(shard=(1, 2)), make.results(**run))
