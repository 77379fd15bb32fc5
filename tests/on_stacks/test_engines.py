"""Under real DeepSpeed, the fixes that were never measured there stand down.

Left out unless asked for: `pytest -m examples`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.pins.plan import plan_pins
from trl_compat.releases.catalogue import Catalogue
from trl_compat.stacks.environment import environment
from trl_compat.stacks.resolve import resolve
from trl_compat.stacks.uv import Uv

pytestmark = pytest.mark.examples

SCRIPT = Path(__file__).parent / "engines/under_deepspeed.py"
PINS = ["trl==0.12.1", "transformers==4.47.0", "torch==2.5.1", "deepspeed==0.16.1"]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    uv = Uv(Cache(paths.cache_root()))
    plan = plan_pins(PINS, python="3.11", catalogue=Catalogue.load(), include=["deepspeed"])
    with environment(resolve(plan, uv), uv) as python:

        def run(trainer, *options):
            fixes = [sys.executable, "-m", "trl_compat", "run", *options, "--"]
            launcher = [python, "-m", "torch.distributed.run", "--master_port=0"]
            launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
            command = [*fixes, *launcher, SCRIPT, trainer, tmp_path_factory.mktemp("out")]
            variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
            return subprocess.run(command, env=variables, capture_output=True, text=True)

        yield run


def update(done):
    assert done.returncode == 0, done.stderr
    return float(re.search(r"update: (\S+)", done.stdout)[1])


def test_weighing_by_tokens_keeps_the_size_of_the_update(train):
    default, with_numerics = train("sft"), train("sft", "--numerics")

    assert 0.8 < update(with_numerics) / update(default) < 1.25
    stood_down = re.search("never measured under DeepSpeed: .*", with_numerics.stderr)[0]
    assert "accumulation-drops-batches" in stood_down
    assert "sft-accumulation-mean" not in stood_down


def test_the_evaluation_of_online_dpo_stands_down(train):
    assert "never measured under DeepSpeed: online-dpo-eval" in train("online-dpo").stderr
