"""Real failures find their bug, and real mistakes find none."""

import re
from pathlib import Path

import pytest

from trl_compat.advice.explain import proofs
from trl_compat.advice.given_versions import GivenVersions
from trl_compat.results.published import published
from trl_compat.runner.case_set import CaseSet

HERE = Path(__file__).parent
LINK = "\n\nThe above exception was the direct cause of the following exception:\n\n"


def names(answer):
    return [cause.name for cause in answer.causes]


def printed(frames, script):
    """As Python prints them, with the repro and the kit turned into one script of a user's."""
    for frame in frames:
        if found := re.fullmatch(r"(.*):(\d+) in (.*)", frame):
            is_own = found[1].startswith(("repros/", "trl_compat/"))
            path = script if is_own else f"/env/lib/python3.11/site-packages/{found[1]}"
            yield f'  File "{path}", line {found[2]}, in {found[3]}\n'


def as_log(rank, script):
    if rank.chain:
        return LINK.join(
            f"Traceback (most recent call last):\n{''.join(printed(one.frames, script))}"
            f"{one.type}: {one.message}"
            for one in reversed(rank.chain)
        )
    before, _, frames = rank.log.partition("Fatal Python error: Aborted\n")
    stacks = [one.frames for one in rank.stalled] or [frames.split("\n")]
    heading = "Stack (most recent call first):\n"
    return before + "\n".join(heading + "".join(printed(one[::-1], script)) for one in stacks)


def test_every_published_piece_of_evidence_finds_its_own_bug(explainer):
    results = published()
    crashes = {
        (run.case, run.evidence): run.stack
        for run in results.results
        if run.outcome == "bug" and run.evidence and not results.cases[run.case].silent
        if not results.evidence[run.evidence].first.violations  # Silent in these releases.
        if not run.reason.startswith("CommandLineError")  # A parser's complaint has no traceback.
    }
    twins = set()
    for (bug, evidence), stack in crashes.items():
        # Some tracebacks pass through no file of trl, so that only the script names the trainer.
        log = as_log(results.evidence[evidence].first, f"train_{results.cases[bug].trainer}.py")
        found = names(explainer.explain(log, GivenVersions(results.stacks[stack].packages)))
        assert bug in found, log
        twins |= {frozenset(found)} if len(found) > 1 else set()

    assert len(crashes) > 1000
    assert twins == {
        frozenset({"dpo-ddp-lora-reentrant", "reward-ddp-reentrant"}),
        frozenset({"dpo-num-proc-hang", "map-processor-hang"}),
        frozenset({"deepspeed-no-sync", "ppo-deepspeed-no-sync"}),
        frozenset({"dpo-ddp-precompute-file", "dpo-precompute-in-memory"}),
    }


@pytest.mark.parametrize("folder", sorted((HERE / "mistakes").iterdir()), ids=lambda one: one.name)
def test_ordinary_mistakes_find_nothing(explain, folder):
    """provoke.py made them. Each is tried alone, with its stack, and cut to its last line."""
    pins, files = (folder / "pins.in").read_text(), sorted(folder.glob("*.txt"))
    assert len(files) >= 50
    for file in files:
        text = file.read_text()
        whole = explain(text)
        assert whole.errors, file.name
        last = str(whole.errors[-1].failure.chain[0])
        assert [*whole.causes, *explain(text, pins).causes, *explain(last).causes] == [], file.name


@pytest.mark.parametrize("file", sorted((HERE / "unrelated").iterdir()), ids=lambda one: one.stem)
def test_an_error_in_the_users_code_resembles_nothing(explain, file):
    (error,) = explain(file.read_text()).errors

    assert (list(error.causes), list(error.unconfirmed)) == ([], [])


def test_the_proofs_name_bugs_that_exist():
    known = {case.id for case in CaseSet().known}

    assert {*proofs.COMMON, *proofs.ALSO_SAYS, *proofs.ALSO_AT} <= known


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        ("", ["dpo-get-batch-samples"]),
        ("trl==0.11.4", ["dpo-get-batch-samples"]),
        ("trl==0.12.0.dev0 transformers==4.46.0", ["dpo-get-batch-samples"]),
        ("trl==0.13.0.dev0", []),
        ("trl==0.11.4 transformers==4.45.2", []),
    ],
)
def test_versions_rule_a_bug_out(explain, pins, expected):
    line = "AttributeError: 'generator' object has no attribute 'generate'"

    assert names(explain(line, pins)) == expected


def test_a_common_error_needs_its_trainer_and_its_versions(explain):
    log = (HERE / "mistakes" / "0.16.1" / "all-frozen.txt").read_text()
    of_grpo, pins = log.replace("train.py", "train_grpo.py"), "trl==0.15.2 transformers==4.49.0"

    assert names(explain(log, pins)) == names(explain(of_grpo)) == []
    (cause,) = explain(of_grpo, pins).causes
    assert cause.name == "grpo-lora-no-gradient"
    assert "Other code can raise the same" in cause.caveat


def test_a_users_override_is_not_trls_bug(explain):
    line = "TypeError: {}.log() takes 2 positional arguments but 3 were given"

    assert names(explain(line.format("DPOTrainer"))) == ["dpo-log-start-time"]
    assert "dpo-log-start-time" not in names(explain(line.format("MyDPOTrainer")))


def test_a_bug_without_a_fix_leads_with_its_pin(explain):
    (cause,) = explain("RuntimeError: Numpy is not available").causes

    assert cause.cures[0].startswith("Pin numpy<2, or torch>=2.3. There is no runtime fix.")


def test_an_abort_has_no_frames_and_needs_versions(explain):
    log = (HERE / "logs" / "torchrun-aborted.log").read_text()

    assert names(explain(log)) == names(explain(log, "trl==0.15.1")) == []
    assert names(explain(log, "trl==0.15.0")) == ["sft-ddp-gather-logits"]
