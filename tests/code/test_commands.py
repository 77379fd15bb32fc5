import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from trl_compat.cli import gate, main
from trl_compat.gate.run import Gate
from trl_compat.gate.upgrade import Side
from trl_compat.results.record import Results

JOBS = Path(__file__).parent / "jobs"


def test_check_names_each_change_with_its_line_release_and_cure(monkeypatch, capsys):
    monkeypatch.chdir(JOBS)

    assert main(["check", "new.txt", "--code", "."]) == 1

    text = capsys.readouterr().out
    assert text.startswith("Your code breaks here: 9 uses in 3 files.\n")
    for said in (
        "sft.py:8: trl.DataCollatorForCompletionOnlyLM was removed in trl 0.20.0.",
        "sft.py:25: SFTConfig(overwrite_output_dir=) was removed in transformers 5.0.0.",
        "sft.py:27: SFTConfig(max_seq_length=) was removed in trl 0.20.0.\n    Write max_length.",
        "sft.py:32: SFTConfig(evaluation_strategy=) was removed in transformers 4.51.0.",
        "dpo.py:19: DPOConfig(max_prompt_length=) was removed in trl 0.29.0.",
        "dpo.py:34: DPOTrainer(tokenizer=) was removed in trl 0.16.0.",
        "sft.yaml:3: torch_dtype (of `trl sft`) was removed in trl 0.27.0.\n    Write dtype.",
        "Not checked in your code",
    ):
        assert said in text


def test_on_the_stack_that_it_was_written_for_check_names_nothing(capsys):
    exit_code = main(["check", str(JOBS / "old.txt"), "--code", str(JOBS), "--json"])

    answer = json.loads(capsys.readouterr().out)
    assert (answer["code"]["verdict"], answer["code"]["findings"]) == ("clear", [])
    # Known bugs still count.
    assert (exit_code, answer["exit_code"], bool(answer["bugs"])) == (1, 1, True)


@pytest.fixture
def gated(tmp_path, monkeypatch):
    """A gate that resolves nothing and runs no case, so that the code alone decides."""

    def without_a_run(upgrade, cases, settings, trials, day, **_):
        return Gate(upgrade, settings, Results([], trials.case_set.describe(), {}, [], {}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRL_COMPAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(gate, "resolved", lambda plan, *_: Side(plan))
    monkeypatch.setattr(gate, "gate", without_a_run)

    def run(code):
        pins = ["--from", str(JOBS / "old.txt"), "--to", str(JOBS / "new.txt")]
        outputs = ["--json", "gate.json", "--junit", "gate.xml", "--markdown", "gate.md"]
        exit_code = main(["gate", *pins, "--code", str(code), *outputs])
        return exit_code, json.loads(Path("gate.json").read_text())

    return run


def test_the_gate_fails_on_code_that_the_move_breaks_in_every_format(gated, capsys):
    Path("<b>.py").write_text((JOBS / "dpo.py").read_text())

    exit_code, answer = gated("<b>.py")

    assert (exit_code, answer["summary"][:33]) == (1, "Regressed: your code breaks here:")
    assert ElementTree.parse("gate.xml").getroot().get("failures") == "1"
    markup = [Path(name).read_text() for name in ("gate.md", "gate.xml", "reports/gate/index.html")]
    for text in (capsys.readouterr().out, *markup):
        assert "was removed in trl" in text and "Defaults that change under your code" in text
    assert not any("<b>.py:34" in text for text in markup)


def test_the_gate_lists_the_defaults_that_the_code_leaves_unset(gated):
    exit_code, answer = gated(JOBS / "dpo_ported.py")

    assert exit_code == 0
    assert {one["parameter"]: (one["old"], one["new"]) for one in answer["code"]["defaults"]} == {
        "average_tokens_across_devices": ("False", "True"),
        "bf16": ("False", "not fp16"),
        "gradient_checkpointing": ("False", "True"),
        "truncation_mode": ("'keep_end'", "'keep_start'"),
    }


def test_code_that_was_broken_before_is_no_regression(gated):
    Path("train.py").write_text("from peft import prepare_model_for_int8_training")

    exit_code, answer = gated("train.py")

    assert (exit_code, len(answer["code"]["already_broken"])) == (0, 1)


def test_the_gate_cannot_tell_of_code_that_it_cannot_read(gated):
    Path("train.py").write_text("(")

    exit_code, answer = gated("train.py")

    assert exit_code == 3
    assert "train.py:1 could not be read" in answer["summary"]
