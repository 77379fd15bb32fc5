"""`run` and `fixes`, from a copy of the package in a Python that has nothing else."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import venv

import pytest

from trl_compat import paths

STEP = "import made_up; print(made_up.step(3))"
LINE = "trl-compat: applied 1 fix: fix-a\n"


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    """One with the package installed as by `--no-deps`, and another with nothing."""
    root = tmp_path_factory.mktemp("environments")
    for name in ("host", "other"):
        venv.create(root / name, symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": root / "host"})
    shutil.copytree(paths.PACKAGE, f"{packages}/trl_compat")
    os.mkdir(f"{packages}/only_on_the_host")  # noqa: PTH102
    return root / "host/bin/python", root / "other/bin/python"


@pytest.fixture
def start(pythons, site):
    def start(*words, **variables):
        variables = {"PYTHONPATH": str(site.folder), "PYTHONDONTWRITEBYTECODE": "", **variables}
        return subprocess.Popen(
            [pythons[0], "-m", "trl_compat", *map(str, words)],
            env={**os.environ, **variables},
            cwd=site.folder.parent,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            text=True,
        )

    return start


@pytest.fixture
def command(start):
    def run(*words, **variables):
        with start(*words, **variables) as process:
            printed = process.communicate(timeout=120)
        return (process.returncode, *printed)

    return run


@pytest.fixture
def python(command, pythons, own):
    def run(*words, options=(), **variables):
        options = ["--own-fixes", own.folder.name, *options]
        return command("run", *options, "--", pythons[1], *words, **variables)

    return run


def test_another_environment_gets_the_fixes_and_nothing_else_of_ours(python, own):
    own()
    code = (
        f"{STEP}; import importlib.util as u, sys; print(sys.argv[1:])\n"
        "print(u.find_spec('only_on_the_host'), [p for p in sys.path if 'host' in p]); exit(7)"
    )

    assert python("-c", code, "--", "--only", "a b") == (
        7,
        "6\n['--', '--only', 'a b']\nNone []\n",
        LINE,
    )


def test_the_fixes_apply_on_python_3_9(command, own):
    found = shutil.which("python3.9")
    if not found or subprocess.call([found, "-c", "pass"]):
        pytest.skip("There is no Python 3.9 here.")
    code = f"{STEP}; from trl_compat import fixes; fixes.bundled()"

    assert command("run", "--own-fixes", own(), "--", found, "-c", code) == (0, "6\n", LINE)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_get_the_fixes_and_say_nothing(python, own, tmp_path, method):
    own(), own("fix-b", numerics=True)
    (tmp_path / "train.py").write_text(
        "import multiprocessing, os\n"
        "def work(size):\n    import made_up\n    return made_up.step(size)\n"
        "if __name__ == '__main__':\n    os.chdir('/')\n"
        f"    with multiprocessing.get_context({method!r}).Pool(1) as pool:\n"
        "        print(pool.map(work, [3]))\n"
    )

    code, out, error = python("train.py")

    assert (code, out) == (0, "[6]\n")
    assert (error.count(LINE), error.count("left unfixed")) == (1, 1)


def test_of_a_launcher_and_its_ranks_only_rank_zero_speaks(python, own, site):
    own()
    (site.folder / "torch/distributed").mkdir(parents=True)
    (site.folder / "torch/distributed/run.py").write_text(
        "import os, subprocess, sys\n"
        "for rank in '10':\n"
        "    variables = {**os.environ, 'RANK': rank}\n"
        "    subprocess.run([sys.executable, '-c', sys.argv[1]], env=variables, stderr=1)\n"
    )

    assert python("-m", "torch.distributed.run", STEP) == (0, f"6\n{LINE}6\n", "")


def test_the_options_reach_a_node_that_gets_only_what_deepspeed_exports(python, own, site):
    own(numerics=True)
    (site.folder / "deepspeed").write_text(
        "import os, subprocess, sys\n"
        "sent = [f'export {k}={v};' for k, v in os.environ.items() if k.startswith('PYTHON')]\n"
        "words = [*sent, sys.executable, '-c', repr(sys.argv[1])]\n"
        "subprocess.run(' '.join(words), shell=True, env={})"
    )

    assert python(site.folder / "deepspeed", STEP, options=["--numerics"]) == (0, "6\n", LINE)


def test_the_options_survive_the_quotes_that_deepspeed_leaves_for_mpi(python, own, site):
    own(numerics=True)
    (site.folder / "deepspeed").write_text(
        "import os, subprocess, sys\n"
        "ours = os.environ['PYTHONPATH'].split(':')\n"
        "path = ':'.join(['/our project', ours[2], *ours[:2]])\n"
        "subprocess.run([sys.executable, '-c', sys.argv[1]], env={'PYTHONPATH': f'\"{path}\"'})"
    )

    assert python(site.folder / "deepspeed", STEP, options=["--numerics"]) == (0, "6\n", LINE)


@pytest.mark.parametrize(("second", "said"), [("b slots=8", True), ("# b slots=8", False)])
def test_several_nodes_are_told_what_they_need(python, own, site, tmp_path, second, said):
    own()
    (site.folder / "deepspeed").touch()
    (site.folder.parent / "sitecustomize.py").touch()
    (hosts := tmp_path / "hosts").write_text(f"a slots=8\n{second}\n")

    error = python(site.folder / "deepspeed", f"--hostfile={hosts}")[2]

    assert ("each of the 2 nodes" in error) == said
    assert ("its sitecustomize keeps the fixes out" in error) == said


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (
            "A=1\nPYTHONPATH=/code\n",
            ".deepspeed_env:2 sets PYTHONPATH, so a job on several nodes gets no",
        ),
        ("PYTHONPATH=/a/trl-compat-options-7b7d\n", "gets the options of an earlier run"),
        ("PYTHONPATH=/code\nPYTHONPATH=$PYTHONPATH\n", None),  # As `accelerate launch` adds it.
    ],
)
def test_a_file_that_gives_deepspeed_another_pythonpath_is_named(
    command, pythons, site, lines, said
):
    (site.folder / "deepspeed").touch()
    script = f'printf "{lines}" > .deepspeed_env; {pythons[1]} site/deepspeed'

    error = command("run", "--", "sh", "-c", script)[2]

    assert said in error if said else ".deepspeed_env" not in error


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("env -i PYTHON train.py", "ended before any Python got the fixes"),
        ("env PYTHONPATH=site PYTHON train.py", "ended before any Python got the fixes"),
        ("timeout 99 PYTHON -I train.py", "ended before any Python got the fixes"),
        ("PYTHON torchrun", "only the launcher had the fixes"),
        ("sh -c 'PYTHON -c pass; PYTHON -E train.py'", "imported a training library"),
    ],
)
def test_it_says_when_no_process_applied_anything(command, pythons, own, tmp_path, words, why):
    (tmp_path / "train.py").write_text(f"import sys; sys.path += ['site']; {STEP}; exit(7)")
    (tmp_path / "torchrun").write_text(
        "import made_up, subprocess, sys\n"
        "exit(subprocess.call([sys.executable, 'train.py'], env={}))"
    )
    (tmp_path / "temporary").mkdir()
    words = shlex.split(words.replace("PYTHON ", f"{pythons[1]} "))

    code, out, error = command(
        "run", "--own-fixes", own(), "--", *words, TMPDIR=str(tmp_path / "temporary")
    )

    assert (code, out) == (7, "3\n")
    assert re.search(f"no fix was applied on this machine: .*{why}", error)
    assert not list((tmp_path / "temporary").iterdir())


def test_a_process_that_trains_without_the_fixes_is_named_while_it_runs(
    start, pythons, own, tmp_path
):
    (tmp_path / "tokenizers").mkdir()
    for name in ("libtorch_python.so", "tokenizers/tokenizers.so"):
        (tmp_path / name).write_text("a stand-in")
    (tmp_path / "train.py").write_text(
        "import glob, mmap, os, sys\n"
        "if sys.argv[1] == 'covered':\n"
        "    import made_up\n"
        "files = [open(name) for name in glob.glob('**/*.so', recursive=True)]\n"
        "loaded = [mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) for file in files]\n"
        "if sys.argv[1] == 'covered' and os.fork():\n"
        "    os.system(f'{sys.executable} -I train.py uncovered')\n"
        "sys.stdin.read()\n"
    )

    with start("run", "--own-fixes", own(), "--", pythons[1], "train.py", "covered") as process:
        giving_up = threading.Timer(60, process.stdin.close)
        giving_up.start()
        said = [process.stderr.readline() for _ in range(2)]
        giving_up.cancel()

    named = f"trl-compat: this process runs without the fixes: {pythons[1]} -I train.py uncovered\n"
    assert said == [LINE, named]


def test_the_command_keeps_its_process_and_has_no_child_or_shared_output(start, pythons):
    script = (
        "import os\ntry: os.wait()\nexcept ChildProcessError: print(os.getpid(), flush=True)\n"
        "os.close(1); input()"
    )

    with start("run", "--", pythons[1], "-c", script) as process:
        assert process.stdout.read() == f"{process.pid}\n"
        assert process.poll() is None


@pytest.mark.parametrize("words", ["fixes", "run -- true"])
def test_our_own_commands_under_run_are_not_taken_for_a_job(command, pythons, words):
    error = command("run", "--", pythons[0], "-m", "trl_compat", *words.split())[2]

    assert error.count("no fix was applied") == (words != "fixes")


@pytest.mark.parametrize("breaks", ["", "import gone"])
def test_an_existing_sitecustomize_still_runs(python, own, site, breaks):
    own()
    (site.folder / "sitecustomize.py").write_text(f"import os; os.theirs = 'ran'\n{breaks}")

    code, out, error = python(
        "-c", f"import os, sys; print(os.theirs); {STEP}; print(sys.modules.get('sitecustomize'))"
    )

    assert (code, out.splitlines()[:2]) == (0, ["ran", "6"])
    assert ("No module named 'gone'" in error) == bool(breaks)
    assert (str(site.folder) in out) == (not breaks)


@pytest.mark.parametrize(
    ("options", "step"), [([], 3), (["--numerics"], 6), (["--only", "fix-a,map-torch-hang"], 6)]
)
def test_numerics_is_an_opt_in_even_where_warnings_are_errors(python, own, options, step):
    own(numerics=True)

    code, out, error = python("-W", "error", "-c", STEP, options=options)

    assert (code, out, "left unfixed" in error) == (0, f"{step}\n", step == 3)


@pytest.mark.parametrize("target", ["made_up:gone", "gone:step"])
def test_strict_ends_the_job(python, own, target):
    own(wraps=f"Wrap({target!r}, doubled)")

    code, out, error = python("-c", STEP, options=["--strict"])

    assert (code != 0, out, "fix-a stood down" in error) == (True, "", True)


@pytest.mark.parametrize(("handled", "code"), [("SIGTERM", 9), ("SIGUSR1", -signal.SIGTERM)])
def test_signals_reach_the_command(start, handled, code):
    # Python holds back a signal that comes just before a blocking call, so each wait is short.
    script = (
        f"import signal, time; signal.signal(signal.{handled}, lambda *_: exit(9)); "
        "print(flush=True)\nwhile True: time.sleep(0.05)"
    )

    with start("run", "--", sys.executable, "-c", script) as process:
        process.stdout.readline()
        process.terminate()

        assert process.wait(60) == code


def test_a_program_that_is_not_python_dies_of_a_broken_pipe_as_usual(command):
    assert command("run", "sh", "-c", "kill -PIPE $$")[0] == -signal.SIGPIPE


@pytest.mark.parametrize(
    ("words", "code", "problem"),
    [
        ("run --", 2, "Give the command"),
        ("run -- no-such-program", 2, "Cannot run 'no-such-program'"),
        ("run --skip typo -- true", 2, "No fix is called 'typo'"),
        ("run -- python3 -W error -uI train.py", 2, "-I keeps the fixes out"),
        ("run --own-fixes site -- true", 2, "site: No fix is here"),
        ("fixes --own-fixes gone", 2, "gone: No such file"),
        ("matrix", 3, "without --no-deps"),
        ("show", 3, "without --no-deps"),
    ],
)
def test_what_cannot_be_done_is_said_in_one_line(command, words, code, problem):
    returned, _, error = command(*words.split())

    assert (returned, len(error.splitlines())) == (code, 1), error
    assert problem in error


def test_fixes_lists_each_with_why_and_until_when(command, own, site):
    own("fix-a"), own("fix-b", numerics=True), own("fix-c", when="made-up<1")
    site.install("torch", "2.5.1+cu121")
    (site.folder / "torch.py").write_text("raise SystemExit('imported')")

    listed = json.loads(command("fixes", "--own-fixes", own.folder, "--json")[1])
    code, text, _ = command("fixes", "--own-fixes", own.folder)

    assert listed["packages"] == {"made-up": "1.5.0.dev0", "torch": "2.5.1+cu121"}
    assert [(f["applied"], f["reason"], f["needless_from"]) for f in listed["fixes"][-3:]] == [
        (True, "the stack has made-up>=1.5,<2", ["made-up>=2"]),
        (False, "changes what training computes", ["made-up>=2"]),
        (False, "only for made-up<1", ["made-up>=1"]),
    ]
    assert code == 0
    assert "Applied (1)\n  fix-a  A step is too short.\n" in text
    assert all(f"  {fix['id']} " in text for fix in listed["fixes"])
