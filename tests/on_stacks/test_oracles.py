"""The oracles notice planted faults, and say which loss types they lack.

Left out unless asked for: `pytest -m examples`.
"""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

PLANTED = Path(__file__).parent / "planted"
EXPECTED = runpy.run_path(PLANTED / "test_planted_oracles.py")["EXPECTED"]
NEWEST = "trl==1.20.0 transformers==5.27.0 torch==2.10.0"
ZERO_STD = ("grpo-zero-std-share", "grpo-logs-scaled-by-batch")


@pytest.fixture(scope="module")
def ran(matrix):
    bundled = [bundled for bundled, _ in EXPECTED.values()]
    cases = ["--case", *EXPECTED, *bundled, "dpo-losses-without-oracle", *ZERO_STD]
    options = "--variant stock --mode single --repeats 0 --jobs 1"
    return matrix(options, "--repros", PLANTED, *cases, stacks=[NEWEST])


@pytest.mark.parametrize("case", EXPECTED)
def test_a_planted_fault_breaks_its_invariant(ran, case):
    bundled, invariant = EXPECTED[case]

    assert (ran.one(bundled).outcome, ran.one(case).outcome) == ("pass", "fail")
    broken = ran.evidence(case, "single").ranks[0].violations
    assert [violation.invariant for violation in broken] == [invariant], ran.one(case).reason


def test_a_loss_type_without_an_oracle_is_named(ran):
    result = ran.one("dpo-losses-without-oracle")

    assert (result.outcome, result.reason) == (
        "unsupported",
        "loss types that no oracle checks: udpo",
    )


def test_a_wrong_log_is_traced_to_its_bug(ran):
    bug, blocked = map(ran.one, ZERO_STD)

    assert (bug.outcome, blocked.blocked_by) == ("bug", bug.case)
