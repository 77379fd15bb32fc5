"""reports/upstream has a standalone script for each bug that strikes the newest published stack."""

import ast
import re
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from trl_compat.model.ranges import Ranges
from trl_compat.model.stack import CORE
from trl_compat.results.published import published
from trl_compat.runner.case_set import CaseSet

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FOLDER = Path(__file__).parents[1] / "reports/upstream"
SCRIPTS = {script.stem.replace("_", "-"): script for script in sorted(FOLDER.glob("*.py"))}


def pins_of(script):
    """Name to version, from the inline metadata that a script starts with."""
    block = re.match(r"# /// script\n((?:#.*\n)+?)# ///\n", script.read_text())[1]
    metadata = tomllib.loads(re.sub(r"(?m)^# ?", "", block))
    return dict(pin.split("==") for pin in metadata["dependencies"])


def newest_published(pins):
    """Of the published stacks that hold these pins, the newest by trl, then by transformers."""
    stacks = [info.stack for info in published(outcomes_only=True).stacks.values() if info.stack]
    holding = [stack for stack in stacks if pins.items() <= stack.packages.items()]
    assert holding, f"No published stack holds {pins}."
    return max(holding, key=lambda stack: [Version(stack.packages.get(name, "0")) for name in CORE])


@pytest.fixture(scope="module")
def strikes():
    return {id: Ranges(case.strikes) for id, case in CaseSet().describe().items()}


def test_there_is_one_for_each_bug_of_the_newest_stack(strikes):
    newest = newest_published({}).packages

    assert set(SCRIPTS) == {id for id in strikes if strikes[id].hold(newest)}


@pytest.mark.parametrize("bug", SCRIPTS)
def test_its_pins_are_where_the_bug_strikes(bug, strikes):
    pins = pins_of(SCRIPTS[bug])

    assert strikes[bug].hold(pins)
    assert strikes[bug].hold(newest_published(pins).packages)


@pytest.mark.parametrize("bug", SCRIPTS)
def test_it_imports_only_what_it_pins_and_never_trl_compat(bug):
    nodes = list(ast.walk(ast.parse(SCRIPTS[bug].read_text())))

    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    packages = {"pillow" if name == "PIL" else name for name in packages}

    assert "trl_compat" not in packages
    assert packages <= pins_of(SCRIPTS[bug]).keys()


def test_the_readme_lists_each():
    listed = re.findall(r"(?m)^\| \[`(\w+\.py)`\]", (FOLDER / "README.md").read_text())

    assert listed == [script.name for script in SCRIPTS.values()]
