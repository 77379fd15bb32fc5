"""What is said of a job's engine and quantisation, and when a failure is put down to the CPU."""

import json
import struct
from dataclasses import replace

import pytest

from trl_compat.jobs import controls, saved
from trl_compat.jobs.record import Crash, Rehearsal, Sharding
from trl_compat.report import jobs as report
from trl_compat.runner.case_set import CaseSet

ZERO3 = Sharding("zero3", "DeepSpeed ZeRO-3", "the weights", (0.5, 0.5))
FSDP1, FSDP2 = (Sharding("fsdp", f"FSDP{version}", "the weights", (0.5, 0.5)) for version in (1, 2))
BOTH = {"DeepSpeed": {"mode": "zero3"}, "quantisation": {"bits": 4}}


def kinds(verdict):
    return [finding.kind for finding in verdict.failing]


def cannot_run(error, fails_with):
    found = Rehearsal({"torch": "2.5.1"}, crashes={"run": Crash(error)}, uses=BOTH)

    def control(job, **_):
        fails = set(json.loads(job.words[-1])) == fails_with
        return Rehearsal({}, crashes={"run": Crash("OSError: no kernel")} if fails else {})

    return controls.what_cannot_run(found, control)


@pytest.mark.parametrize(
    ("fails_with", "feature"),
    [({"bits"}, "quantisation"), ({"mode"}, "DeepSpeed"), ({"mode", "bits"}, "quantisation")],
)
def test_a_failed_control_names_what_to_go_without(fails_with, feature):
    ((named, why),) = cannot_run("KeyError: 1", fails_with).items()

    assert named == feature and why.endswith("even without trl. OSError: no kernel")


def test_a_crash_is_the_jobs_own_if_the_controls_pass_unless_it_asks_for_a_gpu():
    assert cannot_run("KeyError: 1", None) == {}
    assert list(cannot_run("RuntimeError: Ninja is required by deepspeed", None)) == ["DeepSpeed"]


@pytest.mark.parametrize(("name", "excused"), [("deepspeed_plugin", True), ("tokenizer", False)])
def test_a_job_is_not_blamed_for_missing_what_was_taken_from_it(name, excused):
    crash = Crash(f"AttributeError: no attribute '{name}'")
    found = Rehearsal({}, crashes={"run": crash}, without={"DeepSpeed": "It is not installed."})

    assert bool(controls.missed_feature(found)) == excused


def test_the_answer_gives_the_proof_or_says_that_there_is_none(ran, judge):
    whole = Sharding("fsdp", "FSDP1", "the weights", (1.0, 1.0))
    split, unsplit = (judge(ran(ranks=2, sharding=one)) for one in (ZERO3, whole))

    assert "ZeRO-3, the ranks held 50% and 50% of the weights" in dict(report.context(split))["Ran"]
    assert not any("did not split" in line for line in split.not_tested)
    assert "FSDP1 ran, but did not split" in unsplit.not_tested[0]


def test_what_was_on_but_did_not_reach_the_trainer_is_not_tested(ran, judge):
    (found := ran()).uses = BOTH

    said = [line.partition(".")[0] for line in judge(found).not_tested[:2]]

    assert said == ["DeepSpeed", "Quantisation"]


def test_the_verdict_names_what_the_job_went_without(ran, judge):
    (found := ran()).without = {"FSDP": "It needs a launcher."}

    assert report.headline(judge(found)).endswith("(FSDP not tested)")


def test_a_run_with_an_engine_is_not_compared_with_one_without(ran, judge):
    old, new = ran(ranks=2, sharding=ZERO3), ran(ranks=2, losses=(1.0, 1.0))
    old.uses, new.without = BOTH, {"DeepSpeed": "No kernel."}

    assert judge(new, old).exit_code == 3


def test_another_engine_or_other_quantised_layers_are_findings(ran, judge):
    old = ran(ranks=2, sharding=FSDP1, quantised="14 layers in 4-bit")

    assert kinds(judge(ran(ranks=2, sharding=FSDP2), old)) == ["sharding", "quantised"]
    assert kinds(judge(old, old)) == []


@pytest.mark.parametrize(
    ("strikes_in", "clear_in", "touches"),
    [
        (("zero3",), (), [False, True]),
        (("fsdp",), (), [False, False]),
        (("ddp",), (), [True, True]),
        (("ddp",), ("zero3",), [True, False]),
    ],
)
def test_a_bug_is_matched_in_the_mode_that_ran(ran, judge, strikes_in, clear_in, touches):
    (bug,) = (case for case in CaseSet().known if case.id == "dpo-ddp-metrics")
    cases = [replace(bug, strikes_in=strikes_in, clear_in=clear_in)]
    stack = {"trl": "0.10.1", "transformers": "4.44.2"}
    jobs = (ran(packages=stack, trainer="DPOTrainer", ranks=2, sharding=s) for s in (None, ZERO3))

    assert [bool(judge(job, cases=cases).bugs.touching) for job in jobs] == touches


def test_only_a_file_with_an_empty_tensor_is_named(tmp_path):
    for name, shape in {"empty": [0], "whole": [2, 2]}.items():
        header = json.dumps({"__metadata__": {}, "w": {"shape": shape}}).encode()
        (tmp_path / f"{name}.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    (tmp_path / "other.safetensors").write_bytes(b"\xff" * 20)

    assert [name.rpartition("/")[2] for name in saved.with_empty_weights(tmp_path)] == [
        "empty.safetensors"
    ]
