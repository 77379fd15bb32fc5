import subprocess
import sys

import msgspec
import pytest

from trl_compat.errors import MachineError, UnresolvableError
from trl_compat.stacks import uv as uv_module
from trl_compat.stacks.environment import environment
from trl_compat.stacks.resolve import cached, notes, resolve, unpinned
from trl_compat.stacks.uv import Uv

LATE = "2024-12-01"


def commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Edit", "--no-gpg-sign"]):
        subprocess.run([*git, *command], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def test_unpinned_packages_are_those_of_the_date(uv, plan):
    assert resolve(plan("trl==0.7.8"), uv).packages == {
        "packaging": "1.0",
        "peft": "0.7.1",
        "pillow": "1.0",
        "psutil": "1.0",
        "pytest": "7.4.0",
        "setuptools": "1.0",
        "torch": "2.1.2",
        "transformers": "4.36.2",
        "trl": "0.7.8",
        "wandb": "0.16.2",
    }


def test_the_harness_follows_the_date_of_the_pins_and_moves_nothing(uv, plan):
    packages = resolve(plan("trl==0.7.8", day=LATE, pins_day="2024-01-15"), uv).packages
    assert (packages["transformers"], packages["packaging"]) == ("4.46.3", "2.0")
    assert (packages["peft"], packages["pillow"]) == ("0.7.1", "1.0")


def test_exact_pins_are_exempt_from_the_date(uv, plan):
    packages = resolve(plan("trl==0.7.8", "packaging==2.0", held=("torch==2.5.1",)), uv).packages
    assert (packages["torch"], packages["packaging"]) == ("2.5.1", "2.0")


def test_a_yanked_release_installs_only_when_pinned(uv, plan, run_in):
    assert resolve(plan("trl==0.7.8", day="2024-11-02"), uv).packages["transformers"] == "4.36.2"
    stack = resolve(plan("trl==0.12.0", "transformers==4.46.0", day="2024-11-02"), uv)
    with environment(stack, uv) as python:
        assert run_in(python, "import transformers; print(transformers.__version__)") == "4.46.0"


def test_an_early_date_still_gets_a_pytest_that_runs_the_cases(uv, plan):
    packages = resolve(plan("trl==0.7.8", day="2023-01-01"), uv).packages
    assert packages["pytest"] == "7.4.0"
    assert not {"peft", "wandb"} & packages.keys()


def test_a_pinned_pytest_that_is_too_old_is_replaced_with_a_note(uv, plan):
    pins = plan("trl==0.7.8", "pytest==7.0.0")
    (note,) = notes(pins, resolve(pins, uv))
    assert "pytest 7.4.0 stands in for pytest==7.0.0" in note


def test_a_peft_that_does_not_fit_is_left_out(package_index, uv, plan):
    package_index.projects["peft"].clear()
    package_index.add("peft", "0.8.0", "2024-01-01", ["transformers>=4.46"])
    packages = resolve(plan("trl==0.7.8"), uv).packages
    assert "peft" not in packages
    assert (packages["transformers"], packages["wandb"]) == ("4.36.2", "0.16.2")


def test_a_harness_package_with_no_wheel_of_the_date_comes_from_later(package_index, uv, plan):
    del package_index.projects["pillow"][0]
    assert resolve(plan("trl==0.7.8"), uv).packages["pillow"] == "2.0"


def test_other_pins_constrain_but_are_not_installed(uv, plan):
    pins = plan("trl==0.7.8", "flash-attn[x]==2.5.0", "packaging<2", "pillow==1.0", day=LATE)
    stack = resolve(pins, uv)
    assert (stack.packages["packaging"], stack.packages["pillow"]) == ("1.0", "1.0")
    (note,) = notes(pins, stack)
    assert note.endswith("them: flash-attn.")


def test_a_path_from_another_machine_gives_way_with_a_note(uv, plan, tmp_path):
    pins = plan("trl==0.7.8", f"packaging @ {(tmp_path / 'conda-build').as_uri()}")
    (note,) = notes(pins, resolve(pins, uv))
    assert "packaging is pinned to a path that is not here" in note


def test_a_local_version_that_the_index_lacks_is_never_swapped_in_silence(uv, plan):
    pins = plan("trl==0.7.8", "torch==2.5.1+cu121")
    (note,) = notes(pins, resolve(pins, uv))
    assert "torch 2.5.1 stands in for torch==2.5.1+cu121" in note


def test_a_local_version_that_the_index_has_is_kept(package_index, uv, plan):
    package_index.add("torch", "2.5.1+cu121", "2024-10-29")
    pins = plan("trl==0.7.8", "torch==2.5.1+cu121")
    stack = resolve(pins, uv)
    assert (stack.packages["torch"], notes(pins, stack)) == ("2.5.1+cu121", [])
    with environment(stack, uv) as python:
        assert python.exists()


def test_a_contradiction_is_kept_with_its_reason(package_index, uv, plan):
    pins = plan("trl==0.12.0", "transformers==4.36.2")
    with pytest.raises(UnresolvableError, match=r"^Because trl.* depends on transformers>=4.46"):
        resolve(pins, uv)
    package_index.stop()
    with pytest.raises(UnresolvableError, match="depends on transformers"):
        cached(pins, uv)


@pytest.mark.parametrize("pin", ["trl==9.9", "packaging==9.9"])
def test_a_release_that_the_index_lacks_is_no_contradiction(uv, plan, pin):
    with pytest.raises(MachineError, match=r"The index has no \w+ 9.9"):
        resolve(plan(pin), uv)
    assert cached(plan(pin), uv) is None


@pytest.mark.parametrize(
    ("attribute", "value", "cause"),
    [
        ("status", 401, "refused access"),
        ("status", 403, "refused access"),
        ("status", 404, "does not have a package"),
        ("status", 429, "down, slow or failing"),
        ("status", 500, "down, slow or failing"),
        ("status", 503, "down, slow or failing"),
        ("dates", False, "no upload dates"),
    ],
)
def test_a_faulty_index_says_nothing_of_the_pins(package_index, uv, plan, attribute, value, cause):
    sound = getattr(package_index, attribute)
    setattr(package_index, attribute, value)
    with pytest.raises(MachineError, match=cause):
        resolve(plan("trl==0.7.8"), uv)
    setattr(package_index, attribute, sound)
    assert resolve(plan("trl==0.7.8"), uv).packages["trl"] == "0.7.8"


def test_an_index_that_is_down(package_index, uv, plan):
    package_index.stop()
    with pytest.raises(MachineError, match="down, slow or failing"):
        resolve(plan("trl==0.7.8"), uv)


def test_an_index_that_stalls_over_wandb_does_not_drop_it(package_index, cache, plan, monkeypatch):
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    package_index.stall = "wandb"
    with pytest.raises(MachineError, match="down, slow or failing"):
        resolve(plan("trl==0.7.8"), Uv(cache))


def test_a_call_of_uv_has_a_time_limit(package_index, uv, plan, monkeypatch):
    monkeypatch.setattr(uv_module, "RESOLVE_LIMIT", 0.5)
    package_index.stall = "trl"
    with pytest.raises(MachineError, match=r"timed out after 0\.5 s"):
        resolve(plan("trl==0.7.8"), uv)


def test_offline_with_a_cold_cache(package_index, cache, plan, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(MachineError, match="offline"):
        resolve(plan("trl==0.7.8"), Uv(cache))


def test_a_missing_python(uv, plan):
    with pytest.raises(MachineError, match=r"Python 3\.99 is not installed"):
        resolve(plan("trl==0.7.8", python="3.99"), uv)


def test_a_python_that_pyenv_has_but_has_not_activated(package_index, cache, tmp_path, monkeypatch):
    for version in ("3.98.2", "3.98.10", "3.980.11"):
        (tmp_path / "versions" / version / "bin").mkdir(parents=True)
        (tmp_path / "versions" / version / "bin" / "python").symlink_to(sys.executable)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    assert Uv(cache).python("3.98") == tmp_path / "versions/3.98.10/bin/python"


def test_a_lock_is_reused_without_uv(uv, cache, plan, monkeypatch):
    assert cached(plan("trl==0.7.8"), uv) is None
    stack = resolve(plan("trl==0.7.8"), uv)
    monkeypatch.delattr(subprocess, "run")
    assert resolve(plan("trl==0.7.8"), Uv(cache)) == stack


def test_a_lock_is_for_one_index_and_one_backend(uv, cache, plan, monkeypatch):
    resolve(plan("trl==0.7.8"), uv)
    assert cached(plan("trl==0.7.8"), Uv(cache, torch_backend="cpu")) is None
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1/other")
    assert cached(plan("trl==0.7.8"), Uv(cache)) is None


def test_a_truncated_lock_is_resolved_again(uv, cache, plan):
    stack = resolve(plan("trl==0.7.8"), uv)
    (lock,) = (cache.root / "locks").glob("*.json")
    lock.write_bytes(lock.read_bytes()[:20])
    assert resolve(plan("trl==0.7.8"), uv) == stack


@pytest.mark.parametrize("place", ["config/uv/uv.toml", "uv.toml"])
def test_of_the_users_settings_only_the_index_counts(
    package_index, cache, plan, tmp_path, monkeypatch, place
):
    (tmp_path / "limits.txt").write_text("torch<2.5")
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).write_text(
        'resolution = "lowest"\noverride-dependencies = ["transformers==4.36.2"]\n'
        f'[[index]]\nname = "ours"\nurl = "{package_index.url}"\ndefault = true\n'
        "[pip]\nno-deps = true\n"
    )
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("UV_EXCLUDE_NEWER", "2020-01-01")
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "limits.txt"))
    monkeypatch.setenv("UV_PYTHON", "3.99")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    packages = resolve(plan("trl==0.7.8", day=LATE), Uv(cache)).packages
    assert (packages["torch"], packages["transformers"]) == ("2.5.1", "4.46.3")
    assert package_index.requests


def test_passwords_reach_no_file_and_no_message(package_index, cache, plan, monkeypatch):
    package_index.login = "me:hunter2-hunter2"
    address = package_index.add("trl", "0.9.6", "2024-07-08").replace("//", "//me:hunter2-hunter2@")
    monkeypatch.setenv("UV_DEFAULT_INDEX", package_index.url.replace("//", "//me:hunter2-hunter2@"))
    uv = Uv(cache)
    stack = resolve(plan(f"trl @ {address}"), uv)
    assert "#content=" in stack.sources["trl"]
    with environment(stack, uv):
        files = [path for path in cache.root.rglob("*") if path.is_file()]
        assert [path for path in files if b"hunter2" in path.read_bytes()] == []
    package_index.status = 500
    with pytest.raises(MachineError) as error:
        resolve(plan(f"trl @ {address.replace('0.9.6', '0.9.7')}"), uv)
    assert "hunter2" not in str(error.value)


def test_an_edited_folder_is_another_stack_and_is_rebuilt(uv, plan, local_trl, run_in):
    pins = plan(f"trl @ {local_trl.as_uri()}")
    first = resolve(pins, uv)
    assert first.packages["trl"] == "0.13.0.dev0"
    with environment(first, uv) as python:
        assert run_in(python, "import trl; print(trl.edition)") == "1"
    (local_trl / "train.log").write_text("not source")
    assert cached(pins, uv) == first

    (local_trl / "trl" / "__init__.py").write_text("edition = 2\n")
    assert cached(pins, uv) is None
    second = resolve(pins, uv)
    assert second.packages == first.packages
    assert second.id != first.id
    with environment(second, uv) as python:
        assert run_in(python, "import trl; print(trl.edition)") == "2"


def test_a_folder_edited_after_resolving_is_not_installed_under_the_old_id(uv, plan, local_trl):
    stack = resolve(plan(f"trl @ {local_trl.as_uri()}"), uv)
    (local_trl / "trl" / "__init__.py").write_text("edition = 2\n")
    with pytest.raises(MachineError, match="changed"), environment(stack, uv):
        pass


def test_a_branch_is_followed_and_a_commit_is_cached(uv, plan, local_trl, run_in):
    url = f"git+{local_trl.as_uri()}"
    first = commit_all(local_trl)
    assert resolve(plan(f"trl @ {url}"), uv).sources == {"trl": f"{url}@{first}"}
    (local_trl / "trl" / "__init__.py").write_text("edition = 2\n")
    second = commit_all(local_trl)
    stack = resolve(plan(f"trl @ {url}"), uv)
    assert stack.sources == {"trl": f"{url}@{second}"}
    with environment(stack, uv) as python:
        assert run_in(python, "import trl; print(trl.edition)") == "2"

    pinned = plan(f"trl @ {url}@{first}")
    assert resolve(pinned, uv) == cached(pinned, uv)


def test_a_folder_that_does_not_build(uv, plan, local_trl):
    (local_trl / "backend.py").write_text("raise SystemExit('no compiler')")
    with pytest.raises(MachineError, match="no compiler"):
        resolve(plan(f"trl @ {local_trl.as_uri()}"), uv)


def test_an_included_package_is_installed_within_its_pin(package_index, uv, plan):
    for version in ("0.14.0", "0.15.0"):
        package_index.add("deepspeed", version, "2024-01-01", ['ninja; extra == "build"'])
    package_index.add("ninja", "1.0", "2024-01-01")
    without = plan("trl==0.7.8", "deepspeed[build]<0.15")
    pins = msgspec.structs.replace(without, include=("deepspeed",))

    assert "deepspeed" not in resolve(without, uv).packages
    stack = resolve(pins, uv)
    assert (stack.packages["deepspeed"], stack.packages["ninja"]) == ("0.14.0", "1.0")
    assert notes(pins, stack) == []


def test_what_the_resolver_chose_is_listed_core_packages_first(uv, plan):
    pins = plan("trl==0.7.8", "transformers>=4", "pillow==1.0", held=("torch==2.1.2",))

    assert list(unpinned(pins, resolve(pins, uv)).items())[:4] == [
        ("transformers", "4.36.2"),
        ("peft", "0.7.1"),
        ("wandb", "0.16.2"),
        ("packaging", "1.0"),
    ]
    assert not {"trl", "torch", "pillow"} & unpinned(pins, resolve(pins, uv)).keys()
