"""The founding reports, on two real stacks, in both modes and both variants."""

import os
import socket

import pytest

CASES = (
    "--case sft-keep-columns dpo-generate-prompt-key dpo-num-proc-hang online-dpo-eval "
    "ppo-ddp-model-card ppo-ddp-save-policy"
)
#: Each of these would change an outcome if it reached a case.
OWN_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "WANDB_MODE": "disabled",
    "WANDB_DISABLED": "true",
    "HF_HOME": "/dev/null/nowhere",
    "ACCELERATE_USE_FSDP": "true",
    "ACCELERATE_MIXED_PRECISION": "fp16",
    "WORLD_SIZE": "8",
}


@pytest.fixture(scope="module")
def ran(matrix, stacks):
    return matrix(CASES, stacks=stacks, env=OWN_SETTINGS)


@pytest.mark.parametrize(
    ("trl", "case", "single", "ddp"),
    [
        ("0.10.1", "sft-keep-columns", "bug", "bug"),
        ("0.10.1", "dpo-generate-prompt-key", "pass", "pass"),
        ("0.10.1", "dpo-num-proc-hang", "bug", "bug"),
        ("0.10.1", "online-dpo-eval", "bug", "bug"),
        ("0.10.1", "ppo-ddp-save-policy", "pass", "bug"),
        ("0.10.1", "ppo-ddp-model-card", "pass", "blocked"),
        ("0.13.0", "dpo-generate-prompt-key", "bug", "bug"),
        ("0.13.0", "dpo-num-proc-hang", "pass", "pass"),
        ("0.13.0", "online-dpo-eval", "bug", "bug"),
    ],
)
def test_each_bug_strikes_where_it_was_reported(ran, trl, case, single, ddp):
    assert [ran.one(case, mode, trl=trl).outcome for mode in ("single", "ddp")] == [single, ddp]


def test_the_fixes_cure_them_all(ran):
    assert {r.outcome for r in ran.results.results if r.variant == "fixed"} == {"pass"}
    assert ran.code == 0, ran.output
    assert "ppo-ddp-save-policy" in (ran.folder / "index.html").read_text()


@pytest.mark.parametrize("mode", ["single", "ddp"])
def test_a_hang_is_a_quick_result_with_its_stack(ran, mode):
    evidence = ran.evidence("dpo-num-proc-hang", mode, trl="0.10.1")
    stuck = evidence.ranks[evidence.first_rank].stalled[0]

    assert stuck.library == "libgomp"
    assert any("processing_llava.py" in frame for frame in stuck.frames)
    assert ran.one("dpo-num-proc-hang", mode, trl="0.10.1").seconds < 30


def test_ddp_keeps_each_ranks_evidence_and_names_the_blocker(ran):
    evidence = ran.evidence("ppo-ddp-save-policy", "ddp", trl="0.10.1")

    assert [rank.chain[0].type for rank in evidence.ranks] == ["AttributeError"] * 2
    assert ran.one("ppo-ddp-model-card", "ddp", trl="0.10.1").blocked_by == "ppo-ddp-save-policy"


def test_a_second_run_reuses_everything_with_no_network(ran, matrix, stacks):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"HTTPS_PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        again = matrix(CASES, stacks=stacks, fresh=False, env=proxy)

    assert again.outcomes == ran.outcomes
    assert all(result.reused for result in again.results.results)
    assert again.results.evidence == ran.results.evidence


@pytest.mark.parametrize(
    "options",
    [
        "--mode single --case sft-keep-columns dpo-num-proc-hang",
        "--mode ddp --case ppo-ddp-save-policy",
    ],
)
def test_forking_changes_no_outcome(ran, matrix, options):
    isolated = matrix(f"--isolate {options}")

    assert isolated.outcomes.items() <= ran.outcomes.items()


def test_merged_shards_equal_an_unsharded_run(ran, matrix, stacks, cli, tmp_path):
    shards = [matrix(f"{CASES} --shard {i}/3", stacks=stacks, fresh=False) for i in (1, 2, 3)]
    whole = matrix(CASES, stacks=stacks, fresh=False)

    done = cli("merge", *(shard.folder for shard in shards), "--out", tmp_path / "all.json")
    partial = cli("merge", shards[0].folder, shards[2].folder, "--out", tmp_path / "some.json")

    assert done.returncode == 0
    merged, unsharded = (
        cli("show", f, "--format", "jsonl") for f in (tmp_path / "all.json", whole.folder)
    )
    assert merged.stdout == unsharded.stdout
    assert (partial.returncode, "shard 2/3" in partial.stdout) == (3, True)


def test_cuda_without_enough_gpus_is_not_run(matrix):
    ran = matrix("--case sft-trains --device cuda", env={"CUDA_VISIBLE_DEVICES": ""})

    assert {(r.outcome, r.device) for r in ran.results.results} == {("not-run", "cuda")}
    assert ran.code == 3


def test_a_gpu_that_torch_cannot_use_is_no_verdict_on_any_case(matrix, tmp_path):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho '0, GPU-absent, A10G'\n")
    tool.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"

    ran = matrix(
        "--case sft-trains dpo-trains --mode single --device cuda --jobs 1",
        env={"PATH": path, "CUDA_VISIBLE_DEVICES": "GPU-absent"},
    )

    told = [(r.outcome, "cannot use this GPU" in r.reason) for r in ran.results.results]
    assert told == [("not-run", True)] * 4


def test_pins_that_contradict_each_other_are_unresolvable(matrix):
    ran = matrix("--case sft-trains", stacks=["trl==0.12.1 transformers==4.36.2"])

    assert set(ran.outcomes.values()) == {"unresolvable"}
    assert "transformers>=4.46.0" in ran.one("sft-trains").reason
    assert ran.code == 1


def test_three_ranks(matrix):
    ran = matrix("--case dpo-ranks --ranks 3 --variant stock")

    assert [(r.outcome, r.ranks) for r in ran.results.results] == [("pass", 3)]
