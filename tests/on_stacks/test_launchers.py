"""`run` gets a fix into every rank of the real launchers. These need `-m examples`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from trl_compat import paths
from trl_compat.files.cache import Cache
from trl_compat.pins.plan import plan_pins
from trl_compat.releases.catalogue import Catalogue
from trl_compat.runner.work import joined
from trl_compat.stacks.environment import environment
from trl_compat.stacks.resolve import resolve
from trl_compat.stacks.uv import Uv

pytestmark = pytest.mark.examples

SCRIPT = Path(__file__).parent / "engines/launched.py"
PINS = ["trl==0.12.1", "transformers==4.47.0", "torch==2.5.1"]
ACCELERATE = "accelerate launch --use_deepspeed --num_processes=2 --main_process_port={port}"
ONE_NODE = "deepspeed --num_gpus=2 --master_port={port}"
TWO_NODES = "deepspeed --hostfile=hosts --no_ssh_check --master_addr=127.0.0.1 --master_port={port}"
#: Starts each node on this machine. As with ssh, it gets only the variables in the command.
PDSH = """import subprocess, sys
at = sys.argv.index("-w")
command = " ".join(sys.argv[at + 2 :])
nodes = [
    subprocess.Popen(command.replace("%n", str(number)), shell=True, env={"PATH": "/usr/bin:/bin"})
    for number, _ in enumerate(sys.argv[at + 1].split(","))
]
sys.exit(max(abs(node.wait()) for node in nodes))
"""
#: What the launchers need to start without a GPU.
SITE = "import os, sys; sys.modules['triton'] = None; os.environ['DS_ACCELERATOR'] = 'cpu'"


@pytest.fixture(scope="module")
def python():
    uv = Uv(Cache(paths.cache_root()))
    plan = joined(plan_pins(PINS, python="3.11", catalogue=Catalogue.load()), ["zero2"])
    with environment(resolve(plan, uv), uv) as found:
        yield found


@pytest.fixture
def launch(python, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 slots=1\nlocalhost slots=1\n")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(SITE)
    (tmp_path / "pdsh").write_text(f"#!{sys.executable} -I\n{PDSH}")
    (tmp_path / "pdsh").chmod(0o755)

    def run(launcher, *options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            words = launcher.format(port=free.getsockname()[1]).split()
        variables = {
            **os.environ,
            "PATH": os.pathsep.join([str(python.parent), str(tmp_path), os.environ["PATH"]]),
            "CUDA_VISIBLE_DEVICES": "",
            "LOCAL_SIZE": "2",
            "OMP_NUM_THREADS": "1",
        }
        command = [sys.executable, "-m", "trl_compat", "run", *options, "--"]
        # The user's own `sitecustomize` is for the command alone.
        command += ["sh", "-c", 'PYTHONPATH="$PYTHONPATH:$PWD/site" exec "$@"', "-", *words, SCRIPT]
        done = subprocess.run(
            command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=600
        )
        return done, [file.read_text() for file in tmp_path.glob("rank-*")]

    return run


@pytest.mark.parametrize("launcher", [ACCELERATE, ONE_NODE, TWO_NODES], ids=["hf", "one", "two"])
def test_a_fix_reaches_every_rank(launch, launcher):
    done, finished = launch(launcher)

    assert done.returncode == 0, done.stderr
    assert finished == ["DeepSpeedEngine"] * 2
    assert done.stderr.count("trl-compat: applied") == 1
    assert "runs without the fixes" not in done.stderr and "no fix was applied" not in done.stderr
    assert ("each of the 2 nodes" in done.stderr) == (launcher == TWO_NODES)


def test_without_the_fix_it_crashes_so_the_options_reach_other_nodes_too(launch):
    done, finished = launch(TWO_NODES, "--skip", "dpo-log-start-time")

    assert done.returncode and not finished
    assert "log() takes 2 positional arguments but 3 were given" in done.stderr
