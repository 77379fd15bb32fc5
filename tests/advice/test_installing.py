"""Pins and environments against the shipped requirements of real releases."""

import json

import pytest

from trl_compat.advice.cures import CureSearch
from trl_compat.advice.given_versions import GivenVersions, of_pins
from trl_compat.advice.installing import conflicts
from trl_compat.settings.pyproject import Settings


def found(knowledge, given):
    return conflicts(given, knowledge.catalogue, knowledge.requirements)


@pytest.mark.parametrize(
    ("pins", "python", "problem", "cures"),
    [
        (
            "trl==0.12.1 transformers==4.40.0",
            "",
            "trl 0.12.1 requires transformers>=4.46.0, and transformers is 4.40.0",
            # Not the yanked 4.46.0, and not trl 0.12.2, which installs there and cannot train.
            ["transformers==4.46.1", "trl==0.11.4"],
        ),
        (
            "trl==0.12.1 transformers<4.46",
            "",
            "and you pin transformers<4.46",
            ["transformers>=4.46.0", "trl==0.11.4"],
        ),
        ("trl>=0.13 transformers==4.40.0", "", "no such release fits", ["transformers==4.46.1"]),
        ("trl==0.9.6 numpy==2.1.3", "", "requires numpy>=1.18.2,<2.0.0", ["numpy==1.26.4"]),
        ("transformers==4.46.3 tokenizers==0.19.1", "", "tokenizers>=0.20", ["tokenizers==0.20.0"]),
        (
            "transformers==4.57.1 huggingface_hub==1.3.4",
            "",
            "and huggingface-hub is 1.3.4",
            ["huggingface-hub==0.36.2"],
        ),
        (
            "transformers==5.0.0 datasets==2.14.6",
            "",
            "huggingface-hub>=1.3.0,<2.0, and datasets 2.14.6 requires huggingface-hub>=0.14.0,<1",
            ["datasets==2.15.0", "transformers==4.57.6"],
        ),
        (
            "trl==0.17.0 tokenizers==0.19.1",
            "3.11",
            "transformers 4.46.0 requires tokenizers>=0.20,<0.21",
            ["tokenizers==0.20.0", "trl==0.11.4"],
        ),
        (
            "datasets==2.20.0 fsspec==2025.3.0",
            "",
            "and fsspec is 2025.3.0",
            ["fsspec>=2023.1.0,<=2024.5.0"],
        ),
        ("transformers[torch]==4.46.3 accelerate==0.21.0", "", "0.26.0", ["accelerate==0.26.0"]),
        ("numpy==2.3.2", "3.10", "requires Python >=3.11, and Python is 3.10", ["numpy==2.2.6"]),
        ("torch==2.1.2", "3.12", "no wheel for a Python after 3.11", ["torch==2.2.0"]),
        ("torch==2.1.2 numpy==2.5.2", "", "no Python suits these pins", []),
    ],
)
def test_a_broken_requirement_is_named_with_its_cure(shipped, pins, python, problem, cures):
    given = of_pins(pins.split(), python)

    (conflict,) = found(shipped, given)

    assert problem in conflict.problem
    ending = CureSearch(given, shipped, Settings()).ending(conflict)
    assert [" ".join(cure.pins) for cure in ending][: len(cures)] == cures


@pytest.mark.parametrize(
    "pins",
    [
        "trl==0.12.1 transformers>=4.40",
        "trl==0.12.1 transformers==4.46.0.dev0",
        "trl==0.12.1 transformers>=99",
        "transformers==4.46.3 accelerate==0.21.0",
        "torch==2.5.1+cpu nvidia-nccl-cu12==2.18.1",
        "numpy==2.5.2",
    ],
)
def test_what_may_install_is_no_conflict(shipped, pins):
    assert found(shipped, of_pins(pins.split())) == []


def test_a_requirement_counts_only_where_its_marker_holds(shipped):
    declared = {"trl": ["numpy<2; python_version < '3.12'", "peft>=9; extra == 'peft'"]}
    versions = {"trl": "0.9.6", "numpy": "2.1.3", "peft": "0.11.1"}

    def on(python):
        return len(
            found(shipped, GivenVersions(versions, complete=True, python=python, declared=declared))
        )

    assert (on("3.11"), on("3.12")) == (1, 0)


def test_it_agrees_with_the_resolver_on_every_published_stack(shipped):
    for info in shipped.results.stacks.values():
        lock = [f"{name}=={version}" for name, version in info.packages.items()]
        pins = lock if info.stack else info.plan.pins + info.plan.held

        conflicting = found(shipped, of_pins(pins, info.plan.python))

        assert bool(conflicting) == (info.stack is None), info.plan.label


def test_every_measured_release_has_its_requirements(shipped):
    releases = {
        (name, release.version)
        for name in shipped.catalogue.names
        if name != "deepspeed"  # It has no wheels to read them from.
        for version in shipped.ran(name)
        if (release := shipped.catalogue.find(name, str(version)))
    }

    assert len(releases) > 300
    assert [one for one in releases if shipped.requirements.of(*one) is None] == []


def test_check_exits_1_for_pins_that_cannot_be_installed(check_command):
    pins = "trl==0.12.1 transformers==4.40.0 torch==2.5.1 accelerate==1.1.1 peft==0.13.2"
    pins += " datasets==3.1.0 pyarrow==18.0.0 wandb==0.18.7"

    code, out = check_command(pins)

    assert code == 1
    assert out.startswith("These pins cannot be installed together.\n")
    assert "transformers is 4.40.0.\n  Pin: transformers==4.46.1, or trl==0.11.4.\n" in out
    (conflict,) = json.loads(check_command(pins, "--json")[1])["conflicts"]
    assert conflict["avoid_with"] == ["transformers==4.46.1", "trl==0.11.4"]


def test_check_heeds_the_python_that_it_is_given(check_command):
    code, out = check_command("trl==0.9.6 torch==2.1.2", "--python", "3.12")
    assert (code, "torch 2.1.2 has no wheel for a Python after 3.11" in out) == (1, True)


def test_an_environment_is_held_to_its_own_metadata(check_command, tmp_path, monkeypatch):
    installed = {
        "trl": ("0.13.0.dev0", ["transformers>=4.46", "accelerate", "rich>=999"]),
        "transformers": ("4.45.2", []),
        "tokenizers": ("0.19.1", []),
    }
    for name, (version, requires) in installed.items():
        fields = [
            f"Name: {name}",
            f"Version: {version}",
            *(f"Requires-Dist: {r}" for r in requires),
        ]
        (tmp_path / f"{name}-{version}.dist-info").mkdir()
        (tmp_path / f"{name}-{version}.dist-info" / "METADATA").write_text("\n".join(fields))
    monkeypatch.syspath_prepend(tmp_path)

    code, out = check_command("--json")

    assert code == 1
    assert {one["problem"] for one in json.loads(out)["conflicts"]} == {
        "trl 0.13.0.dev0 requires transformers>=4.46, and transformers is 4.45.2",
        "trl 0.13.0.dev0 requires accelerate, which is not installed",
        "transformers 4.45.2 requires tokenizers>=0.20,<0.21, and tokenizers is 0.19.1",
    }
