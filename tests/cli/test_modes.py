"""`--mode` takes several, and brings the packages that they need."""

import pytest

from trl_compat.cli.arguments import parser
from trl_compat.cli.selection import works_from
from trl_compat.runner.case_set import CaseSet


@pytest.mark.parametrize(
    "words",
    [
        "--mode ddp zero3 pins.txt",
        "pins.txt --mode ddp zero3",
        "--mode=ddp,zero3 pins.txt",
        "--mode ddp pins.txt --mode zero3",
    ],
)
def test_several_modes_leave_the_pins_alone(words):
    arguments = parser().parse_args(["check", *words.split()])

    assert (arguments.modes, arguments.pins) == (["ddp", "zero3"], "pins.txt")


def test_an_unknown_mode_is_refused(cli):
    done = cli("matrix", "--mode", "zero4")

    assert done.returncode == 2
    assert "zero3" in done.stderr


@pytest.mark.parametrize(
    ("pins", "options", "joined"),
    [
        ("", "", ()),
        ("", "--mode fsdp", ()),
        ("", "--mode ddp zero2", ("deepspeed",)),
        ("", "--case sft-qlora", ("bitsandbytes",)),
        ("bitsandbytes==0.48.0", "", ("bitsandbytes",)),
    ],
)
def test_a_package_joins_a_stack_only_when_it_is_needed(pins, options, joined):
    arguments = parser().parse_args(["matrix", "--stack", f"trl==0.20.0 {pins}", *options.split()])

    _, (work,) = works_from(arguments, CaseSet())

    assert work.plan.joined == joined


def test_only_what_is_unpublished_can_be_run_in_a_sharded_mode(cli):
    options = "--stack trl==0.9.4 --case dpo-missing-bos --mode zero3 --unpublished --dry-run"

    done = cli("matrix", *options.split())

    assert done.stdout.endswith(", 2 results left to run.\n")


def test_a_pin_does_not_lead_from_one_silent_bug_of_an_engine_into_the_next(cli):
    pins = "trl==0.26.2 transformers==4.57.3 accelerate==1.12.0 torch==2.7.1 deepspeed==0.18.2"

    done = cli("check", pins, "--mode", "zero2", "--trainer", "sft")

    assert "zero2-accumulation-dropped" in done.stdout
    assert "deepspeed==0.18.4" in done.stdout
    assert "deepspeed==0.18.3" not in done.stdout
