"""The contracts about input break when a fault is planted.

Left out unless asked for: `pytest -m examples`.
"""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

PLANTED = Path(__file__).parent / "planted_inputs"
EXPECTED = runpy.run_path(PLANTED / "test_planted_inputs.py")["EXPECTED"]
NEWEST = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"


@pytest.fixture(scope="module")
def ran(matrix):
    options = ["--repros", PLANTED, "--case", *EXPECTED]
    return matrix("--variant stock --repeats 0 --mode single --jobs 1", *options, stacks=[NEWEST])


@pytest.mark.parametrize("case", EXPECTED)
def test_a_planted_fault_breaks_its_invariant(ran, case):
    evidence = ran.evidence(case, "single")

    assert ran.one(case).outcome == "fail"
    broken = [violation.invariant for violation in evidence.ranks[evidence.first_rank].violations]
    assert broken == [EXPECTED[case]], ran.one(case).reason
