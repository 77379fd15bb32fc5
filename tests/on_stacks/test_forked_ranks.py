"""The ranks that a warm parent forks are as those that torchrun starts."""

from pathlib import Path


def test_they_have_its_variables_and_draw_their_own_numbers(matrix):
    options = (
        "--case sft-surroundings --variant stock",
        "--repros",
        Path(__file__).parent / "ranks",
    )

    forked, started = (
        matrix(*options, *more).one("sft-surroundings", "ddp") for more in ([], ["--isolate"])
    )

    assert (forked.outcome, forked.reason) == ("pass", started.reason)
    assert "'RANK': '1'" in forked.reason
    assert "[True, True]" in forked.reason
