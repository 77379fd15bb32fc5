"""Runs the `run` steps of action.yml and the workflows as a runner would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def read_yaml():
    return lambda name: YAML(typ="safe").load(ROOT / name)


@pytest.fixture
def run_step(tmp_path):
    """`context` has the value of each expression in the step's `env`."""
    temp = tmp_path / "runner temp"
    temp.mkdir()

    def run(step, context, *, cwd, more="", **variables):
        files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        env = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "RUNNER_"))}
        env |= {"RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT, **files, **variables}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        for name, value in step.get("env", {}).items():
            env[name] = re.sub(r"\$\{\{ (.*?) \}\}", lambda match: context[match[1]], value)
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"] + more]
        done = subprocess.run(command, cwd=cwd, env=env, text=True, capture_output=True)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        lines = files["GITHUB_OUTPUT"].read_text().splitlines()
        done.outputs = dict(line.split("=", 1) for line in lines)
        done.summary = files["GITHUB_STEP_SUMMARY"].read_text()
        return done

    run.temp = temp
    return run
