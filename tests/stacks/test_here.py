import json
import sys
from importlib import metadata

import pytest

from trl_compat.errors import BadInputError
from trl_compat.stacks.here import here


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Adds metadata to one of two folders, which are all that is installed."""
    folders = [str(tmp_path / "first"), str(tmp_path / "second")]
    real = metadata.distributions
    monkeypatch.setattr(metadata, "distributions", lambda: real(path=folders))

    def add(name, version, origin=None, record="", folder="first"):
        info = tmp_path / folder / f"{name}-{version}.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (info / "RECORD").write_text(record)
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        return info

    return add


def test_the_plan_has_the_core_and_the_stack_has_everything(install):
    install("torch", "2.3.1+cu121")
    install("trl", "0.9.6")
    install("PyYAML", "6.0")
    install("trl_compat", "0.1")
    plan, stack = here()
    assert plan.pins == ("trl==0.9.6", "torch==2.3.1+cu121")
    assert (plan.as_of, plan.pins_date) == ("", "")
    assert stack.python == plan.python == "{}.{}".format(*sys.version_info)
    assert stack.packages == {"pyyaml": "6.0", "torch": "2.3.1+cu121", "trl": "0.9.6"}
    assert stack.sources == {}


def test_without_trl(install):
    install("torch", "2.3.1")
    with pytest.raises(BadInputError, match="trl is not installed"):
        here()


def test_a_shadowed_or_broken_install_does_not_count(install):
    install("trl", "0.9.6")
    install("trl", "0.8.0", {"url": "file:///old", "dir_info": {}}, folder="second")
    (install("peft", "0.7.1") / "METADATA").unlink()
    _, stack = here()
    assert (stack.packages, stack.sources) == ({"trl": "0.9.6"}, {})


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:secret@example.com/trl", "https://example.com/trl"),
        ("https://token@example.com/trl", "https://example.com/trl"),
        ("ssh://git@example.com/trl", "ssh://git@example.com/trl"),
    ],
)
def test_a_git_install_has_its_commit_and_no_credentials(install, url, public):
    install("trl", "0.9.6", {"url": url, "vcs_info": {"vcs": "git", "commit_id": "a" * 40}})
    assert here()[1].sources == {"trl": f"git+{public}@{'a' * 40}"}


def test_an_editable_install_follows_its_source_alone(install, local_trl):
    install("trl", "0.9.6", {"url": local_trl.as_uri(), "dir_info": {"editable": True}})
    before = here()[1].id
    for name in ("build/lib/trl/__init__.py", "trl/__pycache__/a.pyc", "out/model.bin", ".git/x"):
        (local_trl / name).parent.mkdir(parents=True)
        (local_trl / name).write_text("noise")
    assert here()[1].id == before
    (local_trl / "trl" / "chat.jinja").write_text("{{ messages }}")
    assert here()[1].id != before


def test_a_copy_from_a_folder_is_known_by_what_was_installed(install, local_trl):
    origin = {"url": local_trl.as_uri(), "dir_info": {}}
    install("trl", "0.9.6", origin, record="trl/__init__.py,sha256=one,3\n")
    before = here()[1].id
    (local_trl / "trl" / "__init__.py").write_text("edition = 2\n")
    assert here()[1].id == before
    install("trl", "0.9.6", origin, record="trl/__init__.py,sha256=two,3\n")
    assert here()[1].id != before
