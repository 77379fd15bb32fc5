import contextlib
import sys
import threading
from pathlib import Path

import pytest

from trl_compat import paths
from trl_compat.errors import MachineError
from trl_compat.kit.watch import Limits
from trl_compat.runner.pytest_run import Pytest
from trl_compat.runner.warden import Warden

TESTS = """
import os, time, pytest

def test_fails(): raise KeyError("gone")
def test_crashes(): os._exit(7)
def test_passes(): pass
def test_skips(): pytest.skip("no GPU")
@pytest.mark.xfail
def test_xfails(): assert False
@pytest.fixture
def leaky():
    yield
    raise OSError("in teardown")
def test_teardown(leaky): pass
def test_hangs(): time.sleep(600)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, stall=60):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        with contextlib.closing(Warden()) as keeper:
            alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            how = (alone, Limits(stall=stall), keeper, threading.Event())
            runner = Pytest(Path(sys.executable), paths.PACKAGE.parent, *how)
            return runner.run([Path("tests")], "stock")

    return run


def test_each_test_gets_its_own_end(run):
    files = {"tests/test_a.py": TESTS, "tests/test_b.py": "import absent"}

    suite = run(files | {"pytest.ini": "[pytest]\naddopts = -x"}, stall=0.7)

    assert {id.rpartition("_")[2]: (a.status, a.summary) for id, a in suite.tests.items()} == {
        "fails": ("raised", "KeyError: 'gone'"),
        "crashes": ("crashed", "The process ended with code 7"),
        "passes": ("passed", ""),
        "skips": ("skipped", "Skipped: no GPU"),
        "xfails": ("raised", "It fails, as its xfail mark expects."),
        "teardown": ("raised", "OSError: in teardown"),
        "hangs": ("crashed", "It made no progress for 0.7 s (--stall-limit)"),
    }
    assert "No module named 'absent'" in suite.attempt_at("tests/test_b.py::test_x").summary
    assert suite.attempt_at("tests/test_a.py::test_other").status == "skipped"


def test_a_broken_conftest_fails_every_test(run):
    suite = run({"tests/conftest.py": "import absent", "tests/test_a.py": TESTS})

    attempt = suite.attempt_at("tests/test_a.py::test_passes")

    assert attempt.status == "crashed" and "No module named 'absent'" in attempt.summary


def test_a_checkout_that_hides_the_stack_is_no_pass(run):
    with pytest.raises(MachineError, match="hides the stack's trl"):
        run({"trl/__init__.py": "", "tests/test_a.py": TESTS})
