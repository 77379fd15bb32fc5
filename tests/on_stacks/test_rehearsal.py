import json

import pytest

from tests.on_stacks.jobs import project as team

TOKEN = "hf_" + "a1B2" * 8


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "our project").mkdir()
    return team.write(folder, rows=300)


@pytest.fixture
def rehearse(cli, stacks, project):
    def run(*words, stack=stacks[0]):
        options = ("--stack", stack, "--as-of", "pins", "--json")
        done = cli("rehearse", *options, *words, cwd=project, env={"HF_TOKEN": TOKEN})
        assert TOKEN not in done.stdout + done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


def failing(job):
    return {one["id"].split(":", 2)[2] for one in job["findings"] if one["fails"]}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_gate_names_what_changes_without_a_word(cli, stacks, project, tmp_path):
    done = cli(
        *("gate", "--from", stacks[0], "--to", stacks[1], "--as-of", "pins", "--only-jobs"),
        *("--job", "python dpo_job.py", "--json", "-", "--out", tmp_path / "report"),
        cwd=project,
    )

    (job,) = json.loads(done.stdout)["jobs"]
    assert done.returncode == 1, done.stderr
    assert failing(job) == {"rows:bos-eos", "setting:learning_rate", "numbers"}
    assert job["new"]["resumed"] == ["old", "own"]
    assert "dpo-accumulation-scale" in job["known_bugs"]["touching"]
    old, new = (job[side]["trainings"][0]["gradients"][0] for side in ("old", "new"))
    assert new > 1.9 * old


def test_a_job_for_a_cluster_runs_on_two_ranks_and_leaves_no_trace(rehearse, project):
    (project / "out/old").mkdir(parents=True)
    (project / "out/model.pt").write_text("Weeks of training.")
    before = contents(project)

    code, job = rehearse("--", "torchrun", "--nproc_per_node=8", "--nnodes=4", "gpu_job.py")

    assert (code, failing(job)) == (1, {"no-eos", "double-bos"})
    assert contents(project) == before
    assert job["new"]["trainings"][0]["ranks"] == 2 and job["new"]["resumed"] == ["own"]
    assert {"out/model.pt", "out/merged/model.safetensors"} <= set(job["new"]["files"])
    for word in ("Flash attention", "Quantisation", "Hub", "wandb", "several nodes"):
        assert word in " ".join(job["not_tested"])


def test_each_family_shrinks_and_trains_with_and_without_lora(rehearse):
    code, job = rehearse("--", "python", "families_job.py")

    trainings = job["new"]["trainings"]
    assert code == 0, job["findings"]
    families = [team.CONFIGS[name].get("model_type", name) for name in sorted(team.CONFIGS)]
    assert [one["model"] for one in trainings] == [name for name in families for _ in "12"]
    assert all(one["update"] > 0 for one in trainings)


@pytest.mark.examples
def test_a_model_that_cannot_be_shrunk_is_no_verdict(rehearse, project):
    config = project / "models/llama/config.json"
    config.write_text(json.dumps({"model_type": "gpt2", "n_positions": 10**7, "vocab_size": 32}))

    code, job = rehearse("--", "python", "dpo_job.py")

    assert code == 3 and "cannot be shrunk" in job["findings"][0]["title"]


@pytest.mark.examples
def test_bisect_finds_the_release_that_breaks_a_job(cli, stacks, project):
    stack = stacks[1].replace("trl==0.13.0", "trl==0.15.2")

    done = cli(
        *("bisect", "--job", "python dpo_job.py", "--package", "trl", "--stack", stack),
        *("--range", ">=0.15.2,<=0.16.0", "--match", "tokenizer"),
        cwd=project,
    )

    assert done.returncode == 0, done.stderr
    assert "0.16.0" in done.stdout and "tokenizer" in done.stdout
