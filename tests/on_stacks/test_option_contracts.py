"""The contracts of options, arguments and the `trl` command fail when a fault is planted.

Left out unless asked for: `pytest -m examples`.
"""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

PLANTED = Path(__file__).parent / "planted_options"
EXPECTED = runpy.run_path(PLANTED / "test_planted_options.py")["EXPECTED"]
STACK = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"


@pytest.fixture(scope="module")
def ran(matrix):
    options = "--variant stock --mode single --jobs 1 --repeats 0"
    return matrix(options, "--repros", PLANTED, "--case", *EXPECTED, stacks=[STACK])


@pytest.mark.parametrize("case", EXPECTED)
def test_a_planted_fault_is_named(ran, case):
    result = ran.one(case, "single")

    assert result.outcome == "fail"
    assert EXPECTED[case] in result.reason
