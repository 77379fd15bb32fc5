"""The commands, as far as they go without a stack."""

import json
import re
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from trl_compat import paths

QUICK = paths.shipped("reports/published/quick.json")
MATRIX = """version: 1
default: mine
profiles:
  mine:
    python: 3.10
    include:
      - {trl: 0.9.6, transformers: 4.40}
    cases: [dpo-trains]
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRL_COMPAT_CACHE", str(tmp_path / "cache"))


def test_help_imports_nothing_slow():
    code = "import sys, trl_compat.cli as c; c.parser(); print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"rich", "msgspec", "psutil", "jinja2", "packaging"} & set(imported)


def test_a_dry_run_lists_the_window(cli):
    done = cli("matrix", "--profile", "window", "--dry-run")

    assert done.returncode == 0
    assert done.stdout.splitlines()[-1] == "275 stacks, 29700 results left to run."


def test_versions_in_matrix_yaml_mean_what_was_typed(cli, tmp_path):
    (tmp_path / "matrix.yaml").write_text(MATRIX)

    listed = cli("matrix", "--dry-run").stdout

    assert "Python 3.10 " in listed
    assert "transformers==4.40.0" in listed


@pytest.mark.parametrize(
    ("old", "new", "line", "offer"),
    [
        ("cases", "cses", 8, "'cases'"),
        ("0.9.6", "0.9.5", 7, "0.9."),
        ("dpo-trains", "dpo-trian", 8, "'dpo-trains'"),
        ("\n      - {trl: 0.9.6, transformers: 4.40}", " []", "[46]", "include"),
    ],
)
def test_a_bad_matrix_yaml_names_the_line_and_the_cure(cli, tmp_path, old, new, line, offer):
    (tmp_path / "matrix.yaml").write_text(MATRIX.replace(old, new))

    done = cli("matrix")

    assert done.returncode == 2
    assert re.search(rf"matrix\.yaml:{line}: ", done.stderr), done.stderr
    assert offer in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("--profile quik", "'quick'"),
        ("--case sft-keep-column", "'sft-keep-columns'"),
        ("--shard 3/2", "I from 1 to N"),
        ("--ranks 1", "from 2"),
        ("--max-disk lots", "12GB"),
        ("--stack trl=>0.9", ">="),
        ("--as-of soon", "today"),
        ("--python 3.10", "--stack"),
        ("--only-stack 0", "Did you mean"),
        ("--case dpo-ranks --mode single", "Widen"),
        ("--repros nowhere", "test_*.py"),
        ("--out /dev/null/x", "--out"),
        ("--here", "trl is not installed"),
    ],
)
def test_bad_options_exit_2_with_the_cure(cli, arguments, cure):
    done = cli("matrix", *arguments.split())

    assert (done.returncode, cure in done.stderr) == (2, True), done.stderr


def test_an_index_that_is_down_gives_not_run(cli, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://me:hunter22@127.0.0.1:{closed.getsockname()[1]}/simple"
        down = {"UV_DEFAULT_INDEX": index, "UV_HTTP_RETRIES": "0"}
        done = cli("matrix", "--stack", "trl==0.9.6", "--case", "dpo-trains", env=down)

    rows = [
        json.loads(row) for row in cli("show", "reports", "--format", "jsonl").stdout.splitlines()
    ]
    assert done.returncode == 3
    assert [row["outcome"] for row in rows] == ["not-run"] * 4
    assert "The index is down" in rows[0]["reason"]
    written = "".join(file.read_text() for file in (tmp_path / "reports").iterdir())
    assert "hunter22" not in written + done.stdout + done.stderr


def test_show_gives_the_published_results_by_default(cli):
    assert "sft-keep-columns" in cli("show").stdout


def test_show_gives_results_in_each_format(cli):
    def shown(format):
        return cli("show", QUICK, "--format", format).stdout

    rows = [json.loads(row) for row in shown("jsonl").splitlines()]

    assert {"case", "mode", "device", "variant", "outcome", "seconds", "packages"} <= set(rows[0])
    assert "sft-keep-columns" in shown("markdown").replace("\\", "")
    junit = ElementTree.fromstring(shown("junit"))
    assert len(junit.findall(".//testcase")) == len(rows)


def test_report_writes_a_page(cli, tmp_path):
    assert cli("report", QUICK, "--out", "pagé one.html").returncode == 0
    assert "ppo-ddp-model-card" in (tmp_path / "pagé one.html").read_text()


def test_a_truncated_file_is_refused(cli, tmp_path):
    (tmp_path / "cut.json").write_bytes(QUICK.read_bytes()[:5000])

    done = cli("show", "cut.json")

    assert (done.returncode, "cut.json" in done.stderr) == (2, True)


def test_releases_lists_the_catalogue(cli):
    listed = cli("releases", "--package", "Transformers").stdout.splitlines()

    assert next(line for line in listed if "==4.46.0" in line).endswith("yanked")


def test_clean_leaves_what_is_not_ours(cli, tmp_path):
    cli("matrix", "--dry-run")
    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache" / "thesis.tex").write_text("mine")

    done = cli("clean")

    assert (done.returncode, "Freed" in done.stdout) == (0, True)
    assert (tmp_path / "cache" / "thesis.tex").read_text() == "mine"
