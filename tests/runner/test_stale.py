import subprocess
import sys

import msgspec
import pytest

from trl_compat.model.stack import Plan, Stack
from trl_compat.results.record import Result, Results, StackInfo
from trl_compat.runner import stale
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.source_hashes import SourceHashes

CASES = '''"""It breaks."""
from trl_compat.kit import *

LIMIT = 1
UNUSED = 1

def helper():
    return LIMIT

@repro("mine", report="a/b#1", strikes="trl<1", signature=Raises(KeyError, "x"), control={"on": 0})
def test_it(tiny, on=1):
    """Why."""
    helper()

@contract("other", trainers=["sft"], size=1)
def test_other(tiny, size=0):
    pass
'''
PACKAGES = {"trl": "0.9.6", "transformers": "4.42.3"}
PLAN = Plan(("trl==0.9.6",), "3.11", "", "")


@pytest.fixture(scope="module")
def hashes(tmp_path_factory):
    def of(text):
        folder = tmp_path_factory.mktemp("cases")
        (folder / "test_mine.py").write_text(text)
        found = SourceHashes(CaseSet([folder], contracts=False))
        return found.of_case("mine"), found.of_case("sft-other")

    return of


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ('"""Why."""', '"""Because."""  # Really.', (False, False)),
        ("UNUSED = 1", "UNUSED = 2", (False, False)),
        ("trl<1", "trl<2", (False, False)),
        ("LIMIT = 1", "LIMIT = 2", (True, False)),
        ("    helper()", "    helper(); helper()", (True, False)),
        ('KeyError, "x"', 'KeyError, "y"', (True, False)),
        ("size=1", "size=2", (False, True)),
        ("size=1", "size=1, needs=[Package('peft')]", (False, True)),
    ],
)
def test_a_case_s_hash_changes_with_what_it_runs_and_with_nothing_else(hashes, old, new, changed):
    before, after = hashes(CASES), hashes(CASES.replace(old, new))

    assert tuple(one != other for one, other in zip(before, after, strict=True)) == changed


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("_bundled/map_torch_hang.py", True),
        ("_shared/map_workers.py", True),
        ("_bundled/sft_cpu_triton.py", False),
    ],
)
def test_the_hash_of_the_fixes_covers_those_that_are_on(file, changed):
    case_set, packages = (
        CaseSet(contracts=False),
        PACKAGES | {"datasets": "3.0.0", "torch": "2.3.1"},
    )
    before = SourceHashes(case_set).of_fixes("fixed", packages)

    case_set._files[f"trl_compat/fixes/{file}"] += b"\nMORE = 1\n"

    assert (SourceHashes(case_set).of_fixes("fixed", packages) != before) is changed
    assert SourceHashes(case_set).of_fixes("stock", packages) == ""


def test_no_bundled_case_s_hash_differs_between_processes():
    code = (
        "from trl_compat.runner.source_hashes import *; cases = CaseSet(); of = SourceHashes(cases)"
        "; print([of.of_case(id) for id in cases.cases])"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": seed})
        for seed in "12"
    )

    assert first == second


def test_just_the_stale_results_are_run_again():
    case_set = CaseSet()
    of = SourceHashes(case_set)
    hashed = {"case_hash": of.of_case("sft-trains"), "fixes_hash": of.of_fixes("fixed", PACKAGES)}
    current = Result(PLAN.id, "sft-trains", "single", "cpu", "fixed", "pass", **hashed)
    changes = {
        None: {},
        stale.NO_HASH: {"variant": "stock", "case_hash": ""},
        stale.CASE_CHANGED: {"case": "dpo-trains"},
        stale.FIXES_CHANGED: {"mode": "ddp", "fixes_hash": "0"},
        stale.NO_LONGER_RUN: {"case": "removed"},
    }
    rows = [msgspec.structs.replace(current, **change) for change in changes.values()]
    results = Results([], {}, {PLAN.id: StackInfo(PLAN, Stack("3.11", PACKAGES))}, rows, {})

    found = list(stale.stale(results, case_set))

    assert found == list(zip(rows, changes, strict=True))[1:]
    (work,) = stale.works_for(rows[1:4], results, case_set)
    assert work.plan == PLAN
    assert [work.variants_of(work.cases[1], mode, ()) for mode in ("single", "ddp")] == [
        ["stock"],
        ["fixed"],
    ]


def test_a_wrong_name_lists_the_files(cli):
    done = cli("matrix", "--stale", "windw", "--dry-run")

    assert (done.returncode, "Did you mean 'window'" in done.stderr) == (2, True)
