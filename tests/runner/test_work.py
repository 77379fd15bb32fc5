import itertools

import pytest

from trl_compat import paths
from trl_compat.profiles.matrix_file import load_matrix
from trl_compat.releases.catalogue import Catalogue
from trl_compat.results.record import Result, Results
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.work import (
    Options,
    Work,
    at_boundaries,
    by_torch_build,
    shard,
    unpublished,
    with_fixes_alone,
)


@pytest.fixture(scope="module")
def window():
    catalogue = Catalogue.load()
    matrix = load_matrix(paths.shipped("matrix.yaml"), case_ids=None, catalogue=catalogue)
    profile = matrix.profile("window")
    cases = tuple(CaseSet().select(profile.cases))
    return by_torch_build([Work(plan, cases) for plan in profile.plans], catalogue)


def places(works):
    return [(work.plan.id, case.id) for work in works for case in work.cases]


def builds(works):
    return [build for build, _ in itertools.groupby(work.plan.exact["torch"] for work in works)]


def test_each_torch_build_comes_once(window):
    assert builds(window) == ["2.1.2", "2.3.0", "2.3.1", "2.5.1"]


@pytest.mark.parametrize("count", [1, 2, 7, 64])
def test_shards_cover_the_work_once_in_even_parts_with_few_builds(window, count):
    untimed = Results([], {}, {}, [], {})

    shards = [shard(window, index, count, untimed) for index in range(1, count + 1)]

    assert [place for part in shards for place in places(part)] == places(window)
    sizes = [len(places(part)) for part in shards]
    assert max(sizes) <= 1.25 * min(sizes)
    assert sum(len(builds(part)) for part in shards) <= count + 3


def test_a_shard_of_slow_stacks_has_fewer_of_them(window):
    works = window[:4]
    timed = [
        Result(work.plan.id, case.id, "single", "cpu", "stock", "pass", seconds)
        for work, seconds in zip(works, (3000, 1000, 1000, 1000), strict=True)
        for case in work.cases
    ]

    first, second = (shard(works, index, 2, Results([], {}, {}, timed, {})) for index in (1, 2))

    assert (first, second) == (works[:1], works[1:])


def test_only_what_has_no_published_answer_in_some_variant_is_left(window):
    whole, holed = window[:2]
    holes = {("sft-trains", "ddp", "fixed"): "not-run", ("dpo-trains", "single", "stock"): "flaky"}
    results = [
        Result(work.plan.id, case.id, mode, "cpu", variant, outcome, ranks=ranks)
        for work in (whole, holed)
        for case in work.cases
        for mode, ranks in (("single", 1), ("ddp", 2))
        for variant in ("stock", "fixed")
        for outcome in [holes.get((case.id, mode, variant), "pass") if work is holed else "bug"]
    ]
    earlier = Results([], {}, {}, results, {})

    def left(options, gpus=0):
        works = unpublished([whole, holed], options, gpus, earlier)
        return {(w.plan, case.id, mode) for w in works for case in w.cases for mode in case.modes}

    assert left(Options()) == {(holed.plan, case, mode) for case, mode, _ in holes}
    assert left(Options(modes=("ddp",), variants=("stock",))) == set()
    assert (whole.plan, "sft-trains", "single") in left(Options(), gpus=1)
    assert (whole.plan, "sft-trains", "ddp") in left(Options(ranks=4))


def test_at_boundaries_a_repro_has_its_witness_the_modes_it_needs_and_its_fix_alone():
    case_set = CaseSet()
    matrix = load_matrix(paths.shipped("matrix.yaml"), case_ids=None, catalogue=Catalogue.load())
    repros = case_set.select(["sft-ragged-labels", "ppo-ddp-model-card"])
    gates = {id: case.fix_when for id, case in case_set.describe().items()}

    works = at_boundaries(
        matrix.profile("boundaries").around, repros, case_set.select(["*-trains"])
    )

    planned = {
        work.plan.label: {
            case.id: (case.modes, with_fixes_alone(work, gates).variants_of(case, "", ["alone"]))
            for case in work.cases
        }
        for work in works
    }
    alone = (("single",), ["only:sft-ragged-labels"])
    assert planned["trl==0.7.8"] == {"sft-ragged-labels": alone, "sft-trains": alone}
    assert planned["trl==0.18.2"] == {"ppo-ddp-model-card": (("single", "ddp"), [])}
    assert planned["trl==0.19.0"]["ppo-trains"] == (("ddp",), ["only:ppo-ddp-model-card"])
