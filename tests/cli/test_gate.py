import base64
import gzip
import json
import re

import pytest

from trl_compat.cli import gate, main
from trl_compat.cli.arguments import parser
from trl_compat.gate.run import Gate
from trl_compat.gate.upgrade import Side
from trl_compat.results.record import Results
from trl_compat.settings.pyproject import Settings

PINS = ["--from", "trl==0.9.6", "--to", "new.txt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trainer dop", "Did you mean 'dpo'"),
        ("--case sft-trains --trainer dpo", "No case is left"),
        ("--numerics", "Add --with-fixes"),
        ("--tests absent", "absent: There are no such tests"),
        ("--only-tests", "Add --tests PATH"),
        ("--json new.txt", "named twice"),
        ("--json - --junit -", "Only one format"),
        ("--markdown .", "It is a folder"),
        ("--out new.txt", "can be written to"),
        ("--from - --to -", "only one side"),
        ("--from old.yml", "Give --python"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.txt").write_text("trl==0.10.1\n")
    (tmp_path / "old.yml").write_text("dependencies:\n- python=3.8\n- pip:\n  - trl==0.9.6\n")

    assert main(["gate", *PINS, *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "new.txt").read_text() == "trl==0.10.1\n"


def test_the_replay_of_a_teams_test_keeps_the_fixes_off_against_the_settings():
    arguments = parser().parse_args(["gate", *PINS, "--no-with-fixes"])

    assert gate._command(arguments, Settings())[-1] == "--no-with-fixes"


def test_the_page_has_the_source_of_a_teams_own_repro(tmp_path, monkeypatch):
    def without_a_run(upgrade, cases, settings, trials, day, **_):
        return Gate(upgrade, settings, Results([], trials.case_set.describe(), {}, [], {}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRL_COMPAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(gate, "resolved", lambda plan, *_: Side(plan))
    monkeypatch.setattr(gate, "gate", without_a_run)
    main(["new", "mine"])

    main(["gate", "--from", "trl==0.9.6", "--to", "trl==0.10.1", "--repros", "repros"])

    packed = re.search(r'id="first".*?>(.*?)<', (tmp_path / "reports/gate/index.html").read_text())
    bugs = json.loads(gzip.decompress(base64.b64decode(packed[1])))["bugs"]
    (source,) = (bug["source"] for bug in bugs if bug["id"] == "mine")
    assert source == (tmp_path / "repros/test_mine.py").read_text()
