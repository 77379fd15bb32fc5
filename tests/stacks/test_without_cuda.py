import ctypes
import platform
import sys

import pytest

from trl_compat.stacks import budget, without_cuda
from trl_compat.stacks.empty_library import library
from trl_compat.stacks.environment import environment, is_built
from trl_compat.stacks.resolve import resolve
from trl_compat.stacks.uv import Uv

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="Other builds have no CUDA."
)
CUDA = ("nvidia-cublas-cu12", "nvidia-cuda-runtime-cu12")


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.delenv(without_cuda.VARIABLE, raising=False)
    monkeypatch.setattr(without_cuda.shutil, "which", lambda _: None)


@pytest.fixture
def stack(package_index, plan, cache):
    for name in CUDA:
        package_index.add(name, "12.1", "2022-01-01")
    package_index.add("torch", "2.2.0", "2023-01-01", CUDA)
    return resolve(plan("trl==0.7.8", "torch==2.2.0"), Uv(cache))


def installed(python):
    return {one.name for one in python.parent.parent.glob("lib/*/site-packages/nvidia*[2]")}


def test_an_empty_library_loads_the_one_it_needs_whose_functions_fail(tmp_path):
    (tmp_path / "libfunctions.so").write_bytes(library(["one", "other_one"]))
    (tmp_path / "libnamed.so.1").write_bytes(library(needs="libfunctions.so"))

    loaded = ctypes.CDLL(str(tmp_path / "libnamed.so.1"))

    assert (loaded.one(), loaded.other_one(), hasattr(loaded, "third")) == (1, 1, False)


def test_the_large_libraries_are_not_downloaded_and_the_lock_keeps_them(
    stack, cache, package_index
):
    said = []

    with environment(stack, Uv(cache), cpu_only=True, say=said.append) as python:
        assert installed(python) == {"nvidia_cuda_runtime_cu12"}

    assert not [path for path in package_index.requests if "cublas" in path and ".whl" in path[-4:]]
    assert "nvidia-cublas-cu12" in stack.packages
    assert is_built(stack, cache)
    assert said[0].startswith(f"To download: {len(stack.packages) - 1} packages, about ")
    assert budget.download_for([without_cuda.smaller(stack)], cache) == ""


def does_not_load(*_):
    raise without_cuda.DoesNotLoadError


@pytest.mark.parametrize("why", ["a GPU", "the variable", "it does not load"])
def test_all_are_installed_where_they_may_be_needed(stack, cache, monkeypatch, why):
    if why == "a GPU":
        monkeypatch.setattr(without_cuda.shutil, "which", lambda _: "/usr/bin/nvidia-smi")
    elif why == "the variable":
        monkeypatch.setenv(without_cuda.VARIABLE, "1")
    else:
        monkeypatch.setattr(without_cuda, "add_empty_libraries", does_not_load)

    with environment(stack, Uv(cache), cpu_only=True) as python:
        assert len(installed(python)) == 2


@pytest.mark.parametrize(
    ("pins", "prefer_cpu", "torch"),
    [
        ("torch==2.5.1", True, "2.5.1+cpu"),
        ("torch==2.5.1", False, "2.5.1+cu121"),
        ("torch==2.5.1+cu121", True, "2.5.1+cu121"),
        ("torch==2.1.2", True, "2.1.2"),
    ],
)
def test_the_build_for_cpus_is_taken_if_the_index_has_it(
    package_index, plan, cache, pins, prefer_cpu, torch
):
    for build in ("cpu", "cu121"):
        package_index.add("torch", f"2.5.1+{build}", "2024-10-29")

    stack = resolve(plan("trl==0.7.8", pins), Uv(cache, prefer_cpu=prefer_cpu))

    assert stack.packages["torch"] == torch
