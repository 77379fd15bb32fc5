"""From a wheel, from a git address, in the user's own environment, and under plain pytest."""

import re
import subprocess
import sys

import pytest
from uv import find_uv_bin

from trl_compat import paths
from trl_compat.results import file

ROOT = paths.shipped(".").resolve()


def run(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def beside_the_stack(wheel, stack_python, tmp_path_factory):
    """The stack's Python with the package and pytest-xdist on its path, its files untouched."""
    (python, variables), folder = stack_python, tmp_path_factory.mktemp("site")
    pytest_version = run(python, "-c", "import pytest; print(pytest.__version__)").strip()
    install = [find_uv_bin(), "pip", "install", "--python", python, "--target", folder]
    run(*install, wheel, "pytest-xdist", f"pytest=={pytest_version}", "packaging<25")
    return python, {**variables, "PYTHONPATH": str(folder)}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_from_any_folder(source, wheel, stacks, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("This is no git checkout.")
    home, bin = tmp_path / "an énvironment", tmp_path / "an énvironment" / "bin"
    run(find_uv_bin(), "venv", "--python", sys.executable, home)
    wanted = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(find_uv_bin(), "pip", "install", "--python", bin / "python", wanted)

    asked = ["--stack", stacks[0], "--case", "sft-keep-columns", "--mode", "single", "--fresh"]
    run(bin / "trl-compat", "matrix", *asked, cwd=tmp_path)

    outcomes = {r.variant: r.outcome for r in file.read(tmp_path / "reports").results}
    assert outcomes == {"stock": "bug", "fixed": "pass"}
    assert "8 stacks" in run(bin / "trl-compat", "matrix", "--dry-run", cwd=tmp_path)
    assert "sft-keep-columns" in run(bin / "trl-compat", "show", cwd=tmp_path)


def test_here_installs_nothing(beside_the_stack, tmp_path):
    python, variables = beside_the_stack
    variables = {**variables, "TRL_COMPAT_CACHE": str(tmp_path / "a cäche")}
    asked = ["--here", "--case", "ppo-ddp-save-policy", "--mode", "ddp"]

    run(python, "-m", "trl_compat", "matrix", *asked, cwd=tmp_path, env=variables)

    assert sorted(r.outcome for r in file.read(tmp_path / "reports").results) == ["bug", "pass"]
    assert not (tmp_path / "a cäche" / "environments").exists()


def test_plain_pytest_has_known_bugs_as_strict_xfails(beside_the_stack):
    python, variables = beside_the_stack
    wrong = ROOT / "tests/on_stacks/fooling/test_wrong.py"
    chosen = "keep-columns or ragged-labels or torch-hang or too-wide or too-narrow"
    command = [python, "-m", "pytest", "-n2", "-rA", "-pno:cacheprovider", "repros", wrong]

    done = subprocess.run(
        [*command, "-k", chosen, "--noconftest"],
        cwd=ROOT,
        env=variables,
        capture_output=True,
        text=True,
    )

    assert dict(map(reversed, re.findall(r"^([A-Z]+) \S+\[([\w-]+)\]", done.stdout, re.M))) == {
        "sft-keep-columns": "XFAIL",
        "map-torch-hang": "XFAIL",
        "sft-ragged-labels": "PASSED",
        "wrong-range-too-wide": "FAILED",
        "wrong-range-too-narrow": "FAILED",
    }, done.stdout
    assert "[XPASS(strict)]" in done.stdout


def test_fixes_apply_before_trl_is_imported(beside_the_stack):
    python, variables = beside_the_stack
    script = (
        "import sys; from trl_compat import fixes; fixes.apply(strict=True); "
        "assert 'torch' not in sys.modules; from trl import SFTTrainer; "
        "print(SFTTrainer.__init__.__code__.co_filename)"
    )

    assert "trl_compat/fixes" in run(python, "-c", script, env=variables)
