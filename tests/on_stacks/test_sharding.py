"""Real DeepSpeed, FSDP and bitsandbytes, on CPU ranks."""

from pathlib import Path

import pytest

from trl_compat.model.modes import SHARDED

UNSHARDED = Path(__file__).parent / "unsharded"


@pytest.fixture(scope="module")
def sharded(matrix, stacks):
    options = "--mode zero2 zero3 fsdp --variant stock --repeats 0"
    cases = ["--case", "dpo-ranks", "sft-stage-one-short", "--repros", UNSHARDED]
    return matrix(options, *cases, stacks=stacks[1:])


@pytest.mark.parametrize("mode", SHARDED)
def test_sharded_ranks_give_the_update_of_one_process(sharded, mode):
    result = sharded.one("dpo-ranks", mode)

    assert (result.outcome, result.ranks) == ("pass", 2), result.reason


def test_deepspeed_joins_the_stack_by_its_date(sharded):
    (stack,) = sharded.results.stacks.values()

    assert stack.packages["deepspeed"].startswith("0.16.")
    assert "bitsandbytes" not in stack.packages


def test_a_run_whose_ranks_hold_all_the_weights_does_not_pass_as_zero3(sharded):
    assert sharded.one("sft-stage-one-short", "zero2").outcome == "pass"
    result = sharded.one("sft-stage-one-short", "zero3")
    assert result.outcome == "fail"
    assert "its ranks hold 100% and 100%" in result.reason


def test_qlora_runs_where_a_cpu_can_run_it_and_is_not_run_elsewhere(matrix, stacks):
    able = "trl==0.20.0 transformers==4.54.1 torch==2.3.1"

    ran = matrix("--case dpo-qlora --mode single --variant stock", stacks=[stacks[1], able])

    assert ran.one("dpo-qlora", trl="0.20.0").outcome == "pass"
    unable = ran.one("dpo-qlora", trl="0.13.0")
    assert unable.outcome == "not-run"
    assert "cannot run a 4-bit model on a CPU" in unable.reason
    assert ran.code == 3
