"""The real runner and gate, on stacks whose training libraries are empty."""

import json
import sys

import pytest

from tests.released.wheels import write_index
from trl_compat.gate.first_round import FirstRound
from trl_compat.gate.upgrade import Upgrade
from trl_compat.kit.cases import Case
from trl_compat.model.ranges import Ranges
from trl_compat.results.record import Result
from trl_compat.settings.pyproject import Settings

CASES = '''"""It breaks."""
import os, time
from pathlib import Path
from trl_compat.kit import *

def declare(id, strikes, control=NoControl("-")):
    signature = Raises(ValueError, "cannot greet", at="greet")
    return repro(id, report="a/b#1", strikes=strikes, signature=signature, control=control)

def test_slow(tiny):
    time.sleep(0.1)

for number in range(30):
    declare(f"our-slow-{number}", "greeter<1")(test_slow)

@declare("our-accents", "greeter>=2")
def test_accents(tiny):
    import greeter
    greeter.greet("Zoé")

@declare("our-waiting", "greeter>=2", {"name": "Zoe"})
def test_waits_for_its_control(tiny, name="Zoé"):
    import greeter
    if name.isascii():
        with open(MARK, "a") as controls:
            controls.write(f"{greeter.STEP}")
    for _ in range(400 if greeter.STEP == 2 else 0):
        if Path(MARK).exists():
            return greeter.greet(name)
        time.sleep(0.05)

@declare("our-once", "greeter>=2")
def test_once(tiny):
    import greeter
    if greeter.STEP == 2 and not Path(MARK).exists():
        Path(MARK).touch()
        raise KeyError("once")
'''
PINS = "trl==0.9.6 transformers==4.42.3 greeter=="


@pytest.fixture
def gate(cli, tmp_path):
    (tmp_path / "repros").mkdir()
    text = f"{CASES}\nMARK = {str(tmp_path / 'mark')!r}\n"
    (tmp_path / "repros/test_ours.py").write_text(text, encoding="utf-8")
    variables = {
        "TRL_COMPAT_CACHE": str(tmp_path / "cache"),
        "UV_DEFAULT_INDEX": write_index(tmp_path / "index"),
        "UV_OFFLINE": "1",
        "UV_NO_CONFIG": "1",
    }

    def run(*more):
        stacks = ("--from", f"{PINS}1.0", "--to", f"{PINS}2.0", "--as-of", "2024-08-01")
        how = ("--python", "{}.{}".format(*sys.version_info), "--mode", "single", "--jobs", "2")
        chosen = ("--repros", "repros", "--json", "-", "--case", "our-slow-*", *more)
        done = cli("gate", *stacks, *how, *chosen, env=variables, cwd=tmp_path)
        return done, json.loads(done.stdout)

    return run


def test_the_likeliest_regression_is_told_first_and_fail_fast_stops_there(gate):
    done, found = gate("our-accents", "--fail-fast")

    assert "To download: " in done.stderr.partition("installing")[0]
    assert "Found so far: regressed, our-accents (single). ValueError" in done.stderr
    assert (done.returncode, [one["bug"] for one in found["findings"]]) == (1, ["our-accents"])
    assert len(found["comparisons"]) < 31
    assert any("--fail-fast stopped" in line for line in found["not_tested"])


def test_the_likeliest_regression_runs_beside_its_control_which_runs_once(gate, tmp_path):
    done, found = gate("our-waiting", "--fail-fast")

    assert (done.returncode, [one["bug"] for one in found["findings"]]) == (1, ["our-waiting"])
    assert (tmp_path / "mark").read_text() == "2"


def test_a_flaky_failure_does_not_end_a_gate_that_fails_fast(gate):
    done, found = gate("our-once", "--fail-fast")

    assert (done.returncode, len(found["comparisons"])) == (3, 31)
    assert [(one["change"], one["cases"]) for one in found["findings"]] == [
        ("could-not-tell", ["our-once"])
    ]


@pytest.mark.parametrize(
    ("outcome", "numbers", "strikes", "own", "needed"),
    [
        ("pass", {}, "", (), False),
        ("pass", {"options": [1]}, "trl>=0.10", (), False),
        ("pass", {"losses": [1]}, "", (), True),
        ("pass", {}, "trl<0.10", (), True),
        ("pass", {}, "", ("ours",), True),
        *((outcome, {}, "", (), True) for outcome in ("fail", "bug", "blocked", "unsupported")),
    ],
)
def test_the_old_stack_is_spared_only_what_cannot_matter(
    side, outcome, numbers, strikes, own, needed
):
    first = FirstRound(Upgrade(side("trl==0.9.6"), side("trl==0.10.1")), Settings(), None, own)
    new = Result("new", "ours", "single", "cpu", "stock", outcome, fingerprint=numbers)

    assert first.needs_old(Case("ours", "", None, strikes=Ranges(strikes)), new) is needed
