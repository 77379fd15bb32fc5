"""Each script of reports/upstream, on its pins, fails as it reports and only for that reason.

Left out unless asked for: `pytest -m examples`.
"""

import os
import re
import subprocess
import sys

import psutil
import pytest

from tests.test_upstream_scripts import SCRIPTS, newest_published, pins_of
from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.stacks.environment import environment
from trl_compat.stacks.uv import Uv
from trl_compat.worker.process_tree import kill

pytestmark = pytest.mark.examples

#: With these, torchrun takes a free port on the loopback address.
TORCHRUN = "torchrun --standalone --local-addr 127.0.0.1"
PRINTS = {
    "ddp-evaluate-first": r"AssertionError: The ranks hold different weights",
    "dpo-ddp-precompute-file": r"in _precompute_ref_logps.*FileNotFoundError: [^\n]*cache-",
    "grpo-imageless-row": r"in _generate_and_score_completions.*TypeError: [^\n]*NoneType",
    "grpo-resume-order": r"AssertionError: The run resumed at step 12 saw other prompts",
    "grpo-token-types-shifted": r"AssertionError: The token types do not mark the image",
    "grpo-zero-std-share": r"AssertionError: Each prompt got equal rewards",
    "hub-kernels-offline": r"in kernelize.*ValueError: [^\n]*not available in the local cache",
    "map-torch-hang": r"Timeout \(.*in large_operation.*AssertionError: Dataset.map hung",
    "online-dpo-eval": r"in prediction_step.*ValueError: [^\n]*input_ids or inputs_embeds",
    "online-dpo-generation-flag": r"invalid dict value.*AssertionError: The parser refused JSON",
    "online-dpo-token-types": r"AssertionError: The model got no token types",
    "orpo-double-eos": r"AssertionError: A conversation ends in two EOS tokens",
    "orpo-model-kwargs-altered": r"AssertionError: The trainer altered the dict",
    "padding-shifts-positions": r"AssertionError: Padding moved a prompt",
    "qlora-resume-dtype": r"AssertionError: Resuming changed the adapter's dtype",
    "rloo-clip-range-flag": r"ValueError: Some specified arguments are not used",
    "rloo-imageless-batch": r"in get_image_features.*RuntimeError: [^\n]*0 elements",
    "sft-formatting-ignored": r"AssertionError: The formatted text is not what is trained on",
    "sft-gpt2-token-count": r"AssertionError: The loss is not the mean",
    "sft-image-text-column": r"KeyError: .Unexpected input keys",
}


@pytest.fixture(scope="module", params=SCRIPTS)
def bug(request):
    return request.param


@pytest.fixture(scope="module")
def python(bug):
    stack = newest_published(pins_of(SCRIPTS[bug]))
    with environment(stack, Uv(Cache(paths.cache_root()))) as python:
        yield python


@pytest.fixture
def script(bug, python, tmp_path):
    """Runs the command of a script's docstring. Gives its exit code and all that it printed."""

    def run(*flags, under=()):
        file, log = SCRIPTS[bug], tmp_path / "log"
        launcher = re.search(rf"(?m)^    (.+) {file.name} +# fails$", file.read_text())[1]
        command = [*under, *launcher.replace("torchrun", TORCHRUN).split(), file, *flags]
        variables = {
            **os.environ,
            "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "OMP_NUM_THREADS": "1",
        }
        with log.open("w") as output:
            streams = {"stdout": output, "stderr": output}
            try:
                done = subprocess.run(command, cwd=tmp_path, env=variables, timeout=300, **streams)
            finally:
                # An orphan has lost its parent, but still works in the folder made for this run.
                ours = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(tmp_path)]
                kill(ours)
        assert ours == []
        assert list(tmp_path.iterdir()) == [log]
        return done.returncode, log.read_text()

    return run


def test_it_fails_as_reported(script, bug):
    code, output = script()

    assert code == 1, output
    assert re.search(PRINTS[bug], output, re.DOTALL), output


def test_its_control_passes(script):
    code, output = script("--control")

    assert code == 0, output


def test_the_fixes_cure_it(script):
    code, output = script(under=[sys.executable, "-m", "trl_compat", "run", "--numerics", "--"])

    assert code == 0, output
