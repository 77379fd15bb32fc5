"""A rehearsed job keeps its own DeepSpeed, FSDP and quantisation. Most need `-m examples`."""

import json

import pytest

from tests.on_stacks.jobs import project as team

NEWEST = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"
OLDER = "trl==0.12.1 transformers==4.47.0 torch==2.5.1"
#: A trainer that saves no optimizer is not started again to resume.
NO_RESUMING = "--save_only_model=true"

ZERO3 = {
    "bf16": {"enabled": True},
    "optimizer": {"type": "AdamW", "params": {"lr": "auto", "weight_decay": "auto"}},
    "zero_optimization": {
        "stage": 3,
        "offload_optimizer": {"device": "nvme", "nvme_path": "/nvme"},
        "offload_param": {"device": "cpu", "pin_memory": True},
        "overlap_comm": True,
        "reduce_bucket_size": 5e8,
        "stage3_gather_16bit_weights_on_model_save": True,
    },
    "gradient_clipping": "auto",
    "gradient_accumulation_steps": "auto",
    "train_micro_batch_size_per_gpu": 4,
    "train_batch_size": 32,
}
ZERO2 = {
    "optimizer": {"type": "Lamb", "params": {"lr": "auto", "max_coeff": 0.3}},
    "scheduler": {
        "type": "WarmupDecayLR",
        "params": {"warmup_max_lr": "auto", "warmup_num_steps": 500, "total_num_steps": 9000},
    },
    "zero_optimization": {"stage": 2, "offload_optimizer": {"device": "cpu"}, "overlap_comm": True},
    **dict.fromkeys(("train_micro_batch_size_per_gpu", "gradient_accumulation_steps"), "auto"),
}
CLUSTER = "compute_environment: LOCAL_MACHINE\nnum_machines: 2\nnum_processes: 16\n"
FSDP = """distributed_type: FSDP
mixed_precision: bf16
fsdp_config:
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_sharding_strategy: FULL_SHARD
  fsdp_state_dict_type: FULL_STATE_DICT
  fsdp_cpu_ram_efficient_loading: true
  fsdp_sync_module_states: true
  fsdp_offload_params: true
  fsdp_use_orig_params: false
"""
DEEPSPEED = "distributed_type: DEEPSPEED\ndeepspeed_config:\n  deepspeed_config_file: zero2.json\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = team.write(tmp_path_factory.mktemp("project"))
    files = {"zero3.json": json.dumps(ZERO3), "zero2.json": json.dumps(ZERO2)}
    files |= {"fsdp.yaml": CLUSTER + FSDP, "deepspeed.yaml": CLUSTER + DEEPSPEED}
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def rehearse(cli, project):
    def run(stack, command, *options, code=0):
        options = ("--stack", stack, "--as-of", "pins", "--json", *options)
        done = cli("rehearse", *options, "--", *command.split(), cwd=project)
        print(done.stderr, done.stdout)
        assert done.returncode == code
        job = json.loads(done.stdout)
        return {**job, **next(iter(job["new"]["trainings"]), {}), "log": done.stderr}

    return run


@pytest.fixture(scope="module")
def under_ddp(rehearse):
    return rehearse(NEWEST, f"python flags_job.py dpo {NO_RESUMING}", "--mode=ddp")


def assert_split(job, engine):
    assert job["sharding"]["engine"] == engine
    assert job["sharding"]["shares"] == pytest.approx([0.5, 0.5], abs=0.05)


def assert_untested(job, *words):
    assert [word for word in words if word not in " ".join(job["not_tested"])] == []


def assert_same_training(job, other):
    assert sum(job["trainable"].values()) == sum(other["trainable"].values())
    assert other["gradients"][0] > 1.1  # It is taken before clipping.
    for name in ("losses", "gradients", "eval_losses", "update"):
        assert job[name] == pytest.approx(other[name], rel=2e-3), name


def kinds(job):
    return {finding["id"].split(":", 2)[2] for finding in job["findings"]}


def test_fsdp_from_the_config_of_accelerate(rehearse, stacks):
    launch = "accelerate launch --config_file fsdp.yaml"

    job = rehearse(stacks[0], f"{launch} flags_job.py sft {NO_RESUMING}")

    assert_split(job, "FSDP1")
    assert job["mode"] == "fsdp" and job["update"] > 0 and not kinds(job)
    assert "out/final/model.safetensors" in job["new"]["files"]
    assert_untested(job, "cpu_offload", "sync_module_states", "several nodes")
    assert "deepspeed" not in job["log"]


@pytest.mark.examples
def test_zero3_trains_as_ddp_does_and_a_wrong_save_is_found(rehearse, under_ddp):
    command = (
        "deepspeed --num_gpus 8 flags_job.py dpo --deepspeed zero3.json --bf16=1 --save_directly"
    )

    job = rehearse(NEWEST, command, code=1)

    assert_split(job, "DeepSpeed ZeRO-3")
    assert_same_training(job, under_ddp)
    assert kinds(job) == {"saved-empty"} and job["new"]["resumed"] == ["own"]
    assert ["Files", "out/direct.safetensors"] in job["findings"][0]["details"]
    assert_untested(job, "offload_optimizer", "compiled AdamW", "bf16", "reduce_bucket_size")


@pytest.mark.examples
def test_a_mode_gives_a_job_without_an_engine_a_plain_config(rehearse, under_ddp):
    job = rehearse(NEWEST, "python flags_job.py dpo", "--mode=fsdp")

    assert_split(job, "FSDP2")
    assert_same_training(job, under_ddp)
    assert not kinds(job) and job["new"]["resumed"] == ["own"]
    assert_untested(job, "A plain one stood in")


@pytest.mark.examples
def test_zero2_from_the_config_of_accelerate(rehearse):
    job = rehearse(OLDER, "accelerate launch --config_file deepspeed.yaml flags_job.py sft --lora")

    assert_split(job, "DeepSpeed ZeRO-2")
    assert not kinds(job) and job["new"]["resumed"] == ["own"]
    assert_untested(job, "compiled Lamb", "WarmupDecayLR")


@pytest.mark.examples
def test_a_mode_that_the_job_contradicts_is_no_verdict(rehearse):
    job = rehearse(OLDER, "python flags_job.py sft --deepspeed zero2.json", "--mode=zero3", code=3)

    assert "sets itself up for DeepSpeed ZeRO-2" in job["findings"][0]["title"]


@pytest.mark.examples
def test_qlora_has_a_real_4_bit_base(rehearse):
    job = rehearse(NEWEST, "python flags_job.py sft --lora --bits 4")
    plain = rehearse(NEWEST, f"python flags_job.py sft --lora {NO_RESUMING}")

    assert (job["quantised"], plain["quantised"]) == ("14 layers in 4-bit", "")
    assert not kinds(job) and job["new"]["resumed"] == ["own"]
    assert job["losses"] != plain["losses"]
    assert job["losses"] == pytest.approx(plain["losses"], rel=0.02)
    assert "bitsandbytes" in job["log"] and "bitsandbytes" not in plain["log"]


@pytest.mark.examples
def test_what_one_stack_cannot_run_on_a_cpu_is_not_blamed_on_the_change(cli, project, tmp_path):
    done = cli(
        *("gate", "--from", NEWEST, "--to", OLDER, "--as-of", "pins", "--only-jobs", "--json", "-"),
        *("--job", "python flags_job.py sft --lora --bits 4", "--out", tmp_path),
        cwd=project,
    )

    print(done.stderr)
    (job,) = json.loads(done.stdout)["jobs"]
    assert not {"crash", "quantised", "unable"} & kinds(job)
    assert [job[side]["trainings"][0]["quantised"] for side in ("old", "new")] == ["", ""]
    assert_untested(job, "Quantisation. The job ran without it.", "even without trl")
