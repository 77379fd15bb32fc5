import json
import re
import shutil

import msgspec
import pytest

from trl_compat import paths
from trl_compat.cli.github import shards
from trl_compat.model.stack import CORE
from trl_compat.pins.reading import read_pins
from trl_compat.releases.catalogue import Catalogue, Release
from trl_compat.results import file

WORKFLOWS = [f".github/workflows/{name}.yml" for name in ("ci", "gate", "matrix")]


@pytest.fixture
def step(read_yaml):
    jobs = read_yaml(".github/workflows/matrix.yml")["jobs"].values()
    return {step["id"]: step for job in jobs for step in job["steps"] if "id" in step}


def test_no_expression_enters_shell_text_and_actions_are_pinned(read_yaml):
    jobs = [job for name in WORKFLOWS for job in read_yaml(name)["jobs"].values()]

    for job in [read_yaml("action.yml")["runs"], *jobs]:
        for step in job["steps"]:
            assert "${{" not in step.get("run", "")
            assert re.fullmatch(r"\./|actions/[\w/-]+@[0-9a-f]{40}", step.get("uses", "./"))


def test_a_planned_job_is_one_that_matrix_takes(step, run_step, tmp_path):
    shutil.copy(paths.shipped("matrix.yaml"), tmp_path)
    expression = step["plan"]["env"]["PROFILES"][4:-3]
    default = re.search(r"'(.*)'", expression)[1]

    jobs = json.loads(run_step(step["plan"], {expression: default}, cwd=tmp_path).outputs["jobs"])

    assert len(jobs) <= shards.MAX_JOBS
    for profile in default.split():
        own = [job["shard"] for job in jobs if job["profile"] == profile]
        assert own == [f"{index}/{len(own)}" for index in range(1, len(own) + 1)]
    last = [job for job in jobs if job["profile"] == "newest"][-1]
    context = {f"matrix.{key}": value for key, value in last.items()} | {"strategy.job-index": "0"}
    cache = {"TRL_COMPAT_CACHE": tmp_path / "cache"}
    done = run_step(step["shard"], context, cwd=tmp_path, more=" --dry-run", **cache)
    assert done.returncode == 0, done.stderr
    assert f"trl=={Catalogue.load().releases('trl')[-1].version} " in done.stdout


def test_red_results_are_published(step, run_step, tmp_path):
    results = file.read(paths.shipped("reports/published/quick.json"))
    passed = next(result for result in results.results if result.outcome == "pass")
    red = msgspec.structs.replace(passed, outcome="fail", reason="Planted.")
    only = msgspec.structs.replace(
        results, results=[red], stacks={red.stack: results.stacks[red.stack]}
    )
    only.runs = [msgspec.structs.replace(only.runs[0], started="2099-01-01T00:00:00Z")]
    file.write(results, tmp_path / "reports/published/quick.json")
    file.write(only, tmp_path / "reports/shards/0/results.json")

    assert run_step(step["merge"], {}, cwd=tmp_path).returncode == 1
    assert step["merge"]["continue-on-error"]
    assert run_step(step["join"], {}, cwd=tmp_path).returncode == 1
    assert run_step(step["report"], {}, cwd=tmp_path).returncode == 0
    joined = file.read(tmp_path / "reports/site").results
    assert (red in joined, len(joined)) == (True, len(results.results))
    assert (tmp_path / "reports/site/index.html").read_text().startswith("<!doctype html>")


def test_a_new_release_is_in_the_next_run():
    new = Catalogue({"trl": [Release("99.0.0", "2099-01-01T00:00:00Z")]})
    known = Catalogue.load()
    both = Catalogue(*({name: each.releases(name) for name in each.names} for each in (known, new)))

    profile = shards.newest(both, "2099-01-01T02:23:00Z")["profiles"]["newest"]
    assert (profile["include"][-1]["trl"], profile["as_of"]) == ("99.0.0", "2099-01-01T02:23:00Z")


@pytest.mark.parametrize("sizes", [[1], [301, 5], [10**7, 1, 1], [10**6 + 1] * 7, [400] * 255])
def test_every_profile_gets_a_job_and_github_s_limit_holds(sizes):
    counts = shards.shard_counts({str(index): size for index, size in enumerate(sizes)})

    assert min(counts.values()) >= 1
    assert sum(counts.values()) <= 256


def test_the_example_pins_every_core_package():
    pins = read_pins(str(paths.shipped("examples/pins/requirements.txt")), python="3.11")

    assert {pin.partition("==")[0] for pin in pins.requirements} == set(CORE)
