"""Each invariant of the contracts on families breaks when its fault is planted.

Left out unless asked for: `pytest -m examples`.
"""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

PLANTED = Path(__file__).parent / "planted"
EXPECTED = runpy.run_path(PLANTED / "test_planted_families.py")["EXPECTED"]
STACK = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"


@pytest.fixture(scope="module")
def ran(matrix):
    options = ["--repros", PLANTED, "--case", *EXPECTED]
    return matrix("--variant stock --repeats 0 --mode single", *options, stacks=[STACK])


@pytest.mark.parametrize("case", EXPECTED)
def test_a_planted_fault_breaks_its_invariant(ran, case):
    evidence = ran.evidence(case)

    broken = [one.invariant for one in evidence.ranks[evidence.first_rank].violations]
    assert (ran.one(case).outcome, broken) == ("fail", [EXPECTED[case]]), ran.one(case).reason
