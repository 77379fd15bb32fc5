import json
import shutil

PROJECT = """
[project]
name = "trl"
version = "0.10.1"
dependencies = ["torch", "transformers", "accelerate", "datasets", "tyro", "numpy"]
[tool.setuptools.packages.find]
include = ["trl*"]
"""
RIGHT = "-F.logsigmoid(self.beta * logits) * (1 - self.label_smoothing)"
TEAM_TESTS = f"""
from importlib.metadata import distribution

def test_steady(): pass

def test_loss_as_reviewed():
    assert "0.9 * {RIGHT}" not in distribution("trl").locate_file(
        "trl/trainer/dpo_trainer.py"
    ).read_text()
"""


def test_a_silent_fault_in_a_copy_of_trl_fails_the_gate(cli, stacks, stack_python, tmp_path):
    (installed,) = stack_python[0].parent.parent.glob("lib/*/site-packages/trl")
    copy = tmp_path / "copy"
    shutil.copytree(installed, copy / "trl", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "pyproject.toml").write_text(PROJECT)
    trainer = copy / "trl/trainer/dpo_trainer.py"
    trainer.write_text(trainer.read_text().replace(RIGHT, f"0.9 * {RIGHT}"))
    (tmp_path / "test_team.py").write_text(TEAM_TESTS)
    old, new = stacks[0], stacks[0].replace("trl==0.10.1", "trl @ ./copy")

    done = cli(
        *("gate", "--from", old, "--to", new, "--as-of", "2024-08-29", "--device", "cpu"),
        *("--case", "dpo-oracle", "--tests", "test_team.py", "--blame", "--json", "-"),
        cwd=tmp_path,
    )

    assert done.returncode == 1, done.stderr
    rows = json.loads(done.stdout)["regressions"]
    assert {(r["case"], r["outcome"], r["packages"]["trl"], *r["blame"]) for r in rows} == {
        ("dpo-oracle", "fail", "0.10.1", "trl"),
        ("test_team.py::test_loss_as_reviewed", "fail", "0.10.1", "trl"),
    }
    assert cli("show", tmp_path / "reports/gate").returncode == 0
