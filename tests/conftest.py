import os
import subprocess
import sys

import pytest

#: Folders of cases that tests hand to the product. They are not tests of their own.
collect_ignore_glob = ["on_stacks/*/*"]


def command(*arguments):
    return [sys.executable, "-m", "trl_compat", *map(str, arguments)]


@pytest.fixture(scope="session")
def start_cli():
    def start(*arguments, env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        variables = {**os.environ, "COLUMNS": "200", **(env or {})}
        return subprocess.Popen(command(*arguments), env=variables, **pipes, **options)

    return start


@pytest.fixture(scope="session")
def cli(start_cli):
    """Runs `trl-compat` as a user would, and insists that it never shows a traceback."""

    def run(*arguments, **options):
        process = start_cli(*arguments, **options)
        stdout, stderr = process.communicate(timeout=1200)
        assert "Traceback (most recent call last)" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    return run
